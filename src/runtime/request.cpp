#include "runtime/request.hpp"

#include "runtime/engine.hpp"

namespace weft::runtime {

RequestError::RequestError(const base::Error& error, const Communicator* communicator)
    : base::Error{error} {
  if (communicator != nullptr) {
    handler = communicator->error_handler;
    handle = communicator->handle;
  }
}

void Request::run_to_end(MPI_Status* status) {
  start();
  communicator_->engine().progress().wait_until([this] { return done(); },
                                                [this] { return std::vector{awaited()}; });
  report(status);
  if (error() != nullptr) {
    throw RequestError{*error(), communicator()};
  }
}

void Request::abandon(std::unique_ptr<Request> request, base::Scheduler& scheduler) {
  if (request->active() && !request->done()) {
    scheduler.detach_keeper(keep_until_done(std::move(request)));
  }
}

base::Task<> Request::keep_until_done(std::unique_ptr<Request> request) {
  try {
    co_await request->outcome_;
  } catch (const base::Error& error) {
    base::fail(error.code(), "an operation failed after its request was freed: {}", error.what());
  }
}

}  // namespace weft::runtime
