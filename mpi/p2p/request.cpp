#include "mpi/p2p/request.hpp"

#include "runtime/engine.hpp"

namespace weft::mpi {

FreedCommunicator keep_for_handler(Communicator& communicator) {
  if (!communicator.is_freed || communicator.error_handler->is_predefined()) {
    return nullptr;
  }
  return std::make_shared<base::Ref<Communicator>>(communicator);
}

RequestError::RequestError(const base::Error& error, Communicator* communicator)
    : base::Error{error} {
  if (communicator != nullptr) {
    handler = communicator->error_handler;
    handle = communicator->handle;
    freed = keep_for_handler(*communicator);
  }
}

void Request::run_to_end(MPI_Status* status) {
  start();
  communicator_->engine().progress().wait_until([this] { return done(); },
                                                [this] { return std::vector{wait_description()}; });
  report(status);
  if (error() != nullptr) {
    throw RequestError{*error(), communicator()};
  }
}

}  // namespace weft::mpi
