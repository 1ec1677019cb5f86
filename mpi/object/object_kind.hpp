// The kinds of MPI object that carry error handlers or attributes.
#pragma once

#include <string_view>

namespace weft::mpi {

enum class ObjectKind { communicator, datatype, session, window, file };

// An MPI_Comm, MPI_Datatype, MPI_Session, MPI_Win or MPI_File: the ABI makes each a pointer.
using AnyHandle = void*;

constexpr std::string_view name_of(ObjectKind kind) {
  switch (kind) {
    case ObjectKind::communicator:
      return "communicator";
    case ObjectKind::datatype:
      return "datatype";
    case ObjectKind::session:
      return "session";
    case ObjectKind::window:
      return "window";
    case ObjectKind::file:
      return "file";
  }
  return "object";
}

}  // namespace weft::mpi
