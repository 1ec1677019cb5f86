#include "api/core/raise.hpp"

#include <memory>
#include <utility>

#include "api/core/handles.hpp"
#include "base/error.hpp"
#include "base/immovable.hpp"
#include "mpi/init/process.hpp"
#include "mpi/io/file.hpp"
#include "mpi/object/error_codes.hpp"
#include "mpi/rma/window.hpp"

namespace weft::api {
namespace {

struct Target {
  std::shared_ptr<mpi::ErrorHandler> handler;  // Null if there is none.
  mpi::AnyHandle object = nullptr;
  mpi::FreedCommunicator freed;
};

// Gives a freed communicator a handle again while its error handler runs.
class TemporaryHandle : base::Immovable {
 public:
  explicit TemporaryHandle(base::Ref<mpi::Communicator>& freed) {
    const pml::Progress::EngineGuard engine_guard{engine().progress()};
    previous_ = freed->handle;
    handle_ = new_handle(std::exchange(freed, {}));
  }

  // The handler may have freed it, or have ended MPI.
  ~TemporaryHandle() {
    if (running_objects.load(std::memory_order_acquire) != nullptr) {
      const pml::Progress::EngineGuard engine_guard{engine().progress()};
      if (mpi::Communicator* communicator = objects().communicators.find(handle_)) {
        communicator->handle = previous_;
        objects().communicators.release(handle_);
      }
    }
  }

  MPI_Comm get() const { return handle_; }

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
  MPI_Comm previous_ = MPI_COMM_NULL;  // Stale, unless this handler runs inside another.
};

template <class Object>
Target target_in(const Object* object) {
  return object == nullptr ? Target{} : Target{object->error_handler, object->handle};
}

// For the communicator of an operation, which the program may have freed.
Target target_of_operation(mpi::Communicator* communicator) {
  Target target = target_in(communicator);
  if (communicator != nullptr) {
    target.freed = mpi::keep_for_handler(*communicator);
  }
  return target;
}

struct FindTarget {
  Target operator()(MPI_Comm handle) const { return target_in(find_communicator(handle)); }
  Target operator()(MPI_Session handle) const { return target_in(objects().sessions.find(handle)); }

  Target operator()(MPI_Win handle) const {
    const rma::Window* window = objects().windows.find(handle);
    return window == nullptr ? Target{} : target_in(&window->communicator());
  }

  Target operator()(MPI_Request handle) const {
    const mpi::Request* request = objects().requests.find(handle);
    return request == nullptr ? Target{} : target_of_operation(request->communicator());
  }

  Target operator()(MPI_Message handle) const {
    const mpi::MatchedMessage* message = objects().messages.find(handle);
    return message == nullptr ? Target{} : target_of_operation(message->communicator.get());
  }

  Target operator()(MPI_File handle) const {
    const io::File* file = objects().files.find(handle);
    return file == nullptr ? Target{objects().file_error_handler, MPI_FILE_NULL}
                           : target_in(&file->communicator());
  }

  Target operator()(PendingObject /*object*/) const { return {}; }
};

Target target_of(const ErrorObject& error_object) {
  if (const auto* pending = std::get_if<PendingObject>(&error_object)) {
    if (auto handler = find_error_handler(pending->handler)) {
      return {handler, pending->null_handle};
    }
  }
  if (running_objects.load(std::memory_order_acquire) == nullptr) {
    return {};
  }
  const pml::Progress::EngineGuard engine_guard{engine().progress()};
  const Target own = std::visit(FindTarget{}, error_object);
  return own.handler ? own : target_in(communicator_for_other_errors());
}

int raise(const char* call, const base::Error& error, const Target& target) {
  if (!target.handler || target.handler->ends_job()) {
    mpi::Process::instance().abort(error.code(), error.what(), call);
  }
  mpi::remember_cause(call, error);
  if (target.freed) {
    const TemporaryHandle temporary{*target.freed};
    target.handler->notify(temporary.get(), error.code());
  } else {
    target.handler->notify(target.object, error.code());
  }
  return error.code();
}

}  // namespace

int raise_current_error(const char* call, ErrorObject error_object) {
  try {
    throw;
  } catch (const mpi::RequestError& error) {
    const Target target =
        error.handler ? Target{error.handler, error.handle, error.freed} : target_of(error_object);
    const int code = raise(call, error, target);
    return error.in_status ? MPI_ERR_IN_STATUS : code;
  } catch (...) {
    return raise(call, base::current_error(), target_of(error_object));
  }
}

}  // namespace weft::api
