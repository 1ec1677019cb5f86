// Does the favours that origins ask at this rank's hatch, whenever the rank waits in MPI.
#pragma once

#include "pml/progress_hooks.hpp"
#include "rma/assist_slot.hpp"
#include "runtime/communicator.hpp"

namespace weft::rma {

class AssistHandler final : public pml::ProgressHook {
 public:
  AssistHandler(runtime::Communicator& communicator, AssistSlot& assist_slot);

 private:
  bool poll() override;
  bool perform(const AssistRequest& assist);

  runtime::Communicator& communicator_;
  AssistSlot& assist_slot_;
};

}  // namespace weft::rma
