#include "rma/porter.hpp"

#include "datatype/scratch.hpp"
#include "runtime/engine.hpp"
#include "runtime/transports.hpp"

namespace weft::rma {

Porter::Porter(runtime::Communicator& communicator, Hatch& hatch)
    : communicator_{communicator}, hatch_{hatch} {
  communicator.engine().progress().add(*this);
}

bool Porter::attend() {
  const Favour* favour = hatch_.take();
  if (favour == nullptr) {
    return hatch_.take_withdrawal();
  }
  try {
    hatch_.finish(perform(*favour));
  } catch (...) {
    hatch_.finish(false);
  }
  return true;
}

// After a failure the origin does it all again. So a failed update must have changed nothing.
bool Porter::perform(const Favour& favour) {
  const base::MutableBytes place{favour.place, favour.bytes};
  if (favour.data == btl_shm::RemoteAddress{}) {
    apply_on_host(favour.update, hatch_.operands_on_tray(favour), place);
    return true;
  }
  const btl_shm::PeerMemory* origin =
      communicator_.engine().transports().memory_of(communicator_.group().members()[favour.origin]);
  if (origin == nullptr) {
    return false;
  }
  if (favour.fetches) {
    return origin->write(favour.data, place);
  }
  if (favour.update.kind == Update::Kind::replace) {
    return origin->read(place, favour.data);
  }
  const datatype::Scratch operand = datatype::Scratch::on_host(favour.bytes);
  if (!origin->read(operand.buffer().span(), favour.data)) {
    return false;
  }
  apply_on_host(favour.update, {.operand = operand.buffer()}, place);
  return true;
}

}  // namespace weft::rma
