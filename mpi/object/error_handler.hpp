// What becomes of an error in a call on a communicator, session, window or file.
#pragma once

#include <mpi.h>

#include <functional>
#include <memory>

#include "base/immovable.hpp"
#include "mpi/object/object_kind.hpp"

namespace weft::mpi {

// Handlers exist before any engine does, so they are shared through std::shared_ptr.
class ErrorHandler : base::Immovable {
 public:
  using Callback = std::function<void(AnyHandle object, int code)>;

  // MPI_ERRORS_ARE_FATAL, MPI_ERRORS_ABORT or MPI_ERRORS_RETURN; null for any other handle.
  static std::shared_ptr<ErrorHandler> predefined(MPI_Errhandler handle);

  // Use predefined() instead, which returns the one object that each of those handles has.
  explicit ErrorHandler(MPI_Errhandler predefined_handle) : handle_{predefined_handle} {}

  // A user's handler, for objects of one kind. Its handle is given to it with set_handle.
  ErrorHandler(ObjectKind kind, Callback callback);

  bool is_predefined() const { return callback_ == nullptr; }

  // Whether the caller must print the error and abort the job, rather than notify() and return.
  bool ends_job() const { return handle_ == MPI_ERRORS_ARE_FATAL || handle_ == MPI_ERRORS_ABORT; }

  // Runs the user's function, if there is one. Call it without the lock, holding a shared_ptr.
  void notify(AnyHandle object, int code) const;

  // Throws MPI_ERR_ERRHANDLER if it was made for another kind of object.
  void check_serves(ObjectKind kind) const;

  // MPI_ERRHANDLER_NULL while only objects refer to it, the user having freed every handle.
  MPI_Errhandler handle() const { return handle_; }
  void set_handle(MPI_Errhandler handle) { handle_ = handle; }

 private:
  MPI_Errhandler handle_ = MPI_ERRHANDLER_NULL;
  ObjectKind kind_ = ObjectKind::communicator;
  Callback callback_;
};

}  // namespace weft::mpi
