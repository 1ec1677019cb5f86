// Hands errors to the error handler that the standard chooses for them.
#pragma once

#include <mpi.h>

#include <variant>

namespace weft::api {

// An object that the call was to create, with the handler meant for it.
struct PendingObject {
  MPI_Errhandler handler;
  void* null_handle;
};

// The object on which a call was made. If it is not a valid one, or has no handler of its own,
// errors go to communicator_for_other_errors(), and without the world model they end the job.
using ErrorObject =
    std::variant<MPI_Comm, MPI_Win, MPI_File, MPI_Session, MPI_Request, MPI_Message, PendingObject>;

template <class Handle>
Handle value_or_null(const Handle* handle) {
  return handle == nullptr ? nullptr : *handle;
}

// Raises the exception that is being handled, and returns its code. Call it with no lock held.
[[gnu::cold]] int raise_current_error(const char* call, ErrorObject error_object);

}  // namespace weft::api
