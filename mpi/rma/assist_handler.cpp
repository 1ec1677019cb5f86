#include "mpi/rma/assist_handler.hpp"

#include "datatype/copy/scratch.hpp"
#include "runtime/engine.hpp"
#include "runtime/transports.hpp"

namespace weft::rma {

AssistHandler::AssistHandler(mpi::Communicator& communicator, AssistSlot& assist_slot)
    : communicator_{communicator}, assist_slot_{assist_slot} {
  communicator.engine().progress().add(*this);
}

bool AssistHandler::poll() {
  const AssistRequest* assist = assist_slot_.take();
  if (assist == nullptr) {
    return assist_slot_.take_withdrawal();
  }
  try {
    assist_slot_.finish(perform(*assist));
  } catch (...) {
    assist_slot_.finish(false);
  }
  return true;
}

// After a failure the origin repeats the access, so a failed accumulate must have changed nothing.
bool AssistHandler::perform(const AssistRequest& assist) {
  const base::MutableBytes target_buffer{assist.target_buffer, assist.bytes};
  if (assist.data == base::RemoteAddress{}) {
    apply_on_host(assist.accumulate, assist_slot_.inline_operands(assist), target_buffer);
    return true;
  }
  const base::CmaPeer* origin =
      communicator_.engine().transports().memory_of(communicator_.group().members()[assist.origin]);
  if (origin == nullptr) {
    return false;
  }
  if (assist.fetches) {
    return origin->write(assist.data, target_buffer);
  }
  if (assist.accumulate.kind == Accumulate::Kind::replace) {
    return origin->read(target_buffer, assist.data);
  }
  const datatype::Scratch operand = datatype::Scratch::on_host(assist.bytes);
  if (!origin->read(operand.buffer().span(), assist.data)) {
    return false;
  }
  apply_on_host(assist.accumulate, {.operand = operand.buffer()}, target_buffer);
  return true;
}

}  // namespace weft::rma
