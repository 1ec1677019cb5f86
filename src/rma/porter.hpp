// Does the favours that origins ask at this rank's hatch, whenever the rank waits in MPI.
#pragma once

#include "pml/sidelines.hpp"
#include "rma/hatch.hpp"
#include "runtime/communicator.hpp"

namespace weft::rma {

class Porter final : public pml::Sideline {
 public:
  Porter(runtime::Communicator& communicator, Hatch& hatch);

 private:
  bool attend() override;
  bool perform(const Favour& favour);

  runtime::Communicator& communicator_;
  Hatch& hatch_;
};

}  // namespace weft::rma
