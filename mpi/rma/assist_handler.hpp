// Performs the requests in this rank's assist slot, whenever the rank waits in MPI.
#pragma once

#include "mpi/comm/communicator.hpp"
#include "mpi/rma/assist_slot.hpp"
#include "pml/progress/progress_hooks.hpp"

namespace weft::rma {

class AssistHandler final : public pml::ProgressHook {
 public:
  AssistHandler(mpi::Communicator& communicator, AssistSlot& assist_slot);

 private:
  bool poll() override;
  bool perform(const AssistRequest& assist);

  mpi::Communicator& communicator_;
  AssistSlot& assist_slot_;
};

}  // namespace weft::rma
