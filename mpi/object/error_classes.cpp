#include "mpi/object/error_classes.hpp"

#include <mpi.h>

#include <array>

namespace weft::mpi {
namespace {

#define WEFT_CLASS(name, meaning) \
  ErrorClass {                    \
    name, #name, meaning          \
  }

constexpr std::array standard_classes{
    WEFT_CLASS(MPI_SUCCESS, "no error"),
    WEFT_CLASS(MPI_ERR_BUFFER, "invalid buffer"),
    WEFT_CLASS(MPI_ERR_COUNT, "invalid count"),
    WEFT_CLASS(MPI_ERR_TYPE, "invalid datatype"),
    WEFT_CLASS(MPI_ERR_TAG, "invalid tag"),
    WEFT_CLASS(MPI_ERR_COMM, "invalid communicator"),
    WEFT_CLASS(MPI_ERR_RANK, "invalid rank"),
    WEFT_CLASS(MPI_ERR_REQUEST, "invalid request"),
    WEFT_CLASS(MPI_ERR_ROOT, "invalid root"),
    WEFT_CLASS(MPI_ERR_GROUP, "invalid group"),
    WEFT_CLASS(MPI_ERR_OP, "invalid reduction operator"),
    WEFT_CLASS(MPI_ERR_TOPOLOGY, "invalid topology"),
    WEFT_CLASS(MPI_ERR_DIMS, "invalid dimensions"),
    WEFT_CLASS(MPI_ERR_ARG, "invalid argument"),
    WEFT_CLASS(MPI_ERR_UNKNOWN, "unknown error"),
    WEFT_CLASS(MPI_ERR_TRUNCATE, "message truncated"),
    WEFT_CLASS(MPI_ERR_OTHER, "error of no other class"),
    WEFT_CLASS(MPI_ERR_INTERN, "internal error in Weft"),
    WEFT_CLASS(MPI_ERR_PENDING, "the request is still pending"),
    WEFT_CLASS(MPI_ERR_IN_STATUS, "the error codes are in the statuses"),
    WEFT_CLASS(MPI_ERR_ACCESS, "permission denied"),
    WEFT_CLASS(MPI_ERR_AMODE, "invalid file access mode"),
    WEFT_CLASS(MPI_ERR_ASSERT, "invalid assertion"),
    WEFT_CLASS(MPI_ERR_BAD_FILE, "invalid file name"),
    WEFT_CLASS(MPI_ERR_BASE, "invalid base address"),
    WEFT_CLASS(MPI_ERR_CONVERSION, "a data conversion function failed"),
    WEFT_CLASS(MPI_ERR_DISP, "invalid displacement"),
    WEFT_CLASS(MPI_ERR_DUP_DATAREP, "the data representation is already registered"),
    WEFT_CLASS(MPI_ERR_FILE_EXISTS, "the file exists"),
    WEFT_CLASS(MPI_ERR_FILE_IN_USE, "the file is in use"),
    WEFT_CLASS(MPI_ERR_FILE, "invalid file handle"),
    WEFT_CLASS(MPI_ERR_INFO_KEY, "invalid info key"),
    WEFT_CLASS(MPI_ERR_INFO_NOKEY, "no such info key"),
    WEFT_CLASS(MPI_ERR_INFO_VALUE, "invalid info value"),
    WEFT_CLASS(MPI_ERR_INFO, "invalid info object"),
    WEFT_CLASS(MPI_ERR_IO, "input or output failed"),
    WEFT_CLASS(MPI_ERR_KEYVAL, "invalid attribute key"),
    WEFT_CLASS(MPI_ERR_LOCKTYPE, "invalid lock type"),
    WEFT_CLASS(MPI_ERR_NAME, "no such service name"),
    WEFT_CLASS(MPI_ERR_NO_MEM, "out of memory"),
    WEFT_CLASS(MPI_ERR_NOT_SAME, "the ranks' collective arguments differ"),
    WEFT_CLASS(MPI_ERR_NO_SPACE, "no space left"),
    WEFT_CLASS(MPI_ERR_NO_SUCH_FILE, "no such file"),
    WEFT_CLASS(MPI_ERR_PORT, "invalid port name"),
    WEFT_CLASS(MPI_ERR_QUOTA, "quota exceeded"),
    WEFT_CLASS(MPI_ERR_READ_ONLY, "the file or file system is read-only"),
    WEFT_CLASS(MPI_ERR_RMA_ATTACH, "the memory cannot be attached"),
    WEFT_CLASS(MPI_ERR_RMA_CONFLICT, "conflicting accesses to a window"),
    WEFT_CLASS(MPI_ERR_RMA_RANGE, "the target memory is outside the window"),
    WEFT_CLASS(MPI_ERR_RMA_SHARED, "the memory cannot be shared"),
    WEFT_CLASS(MPI_ERR_RMA_SYNC, "wrong synchronization of a window"),
    WEFT_CLASS(MPI_ERR_SERVICE, "invalid service name"),
    WEFT_CLASS(MPI_ERR_SIZE, "invalid size"),
    WEFT_CLASS(MPI_ERR_SPAWN, "processes could not be spawned"),
    WEFT_CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"),
    WEFT_CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"),
    WEFT_CLASS(MPI_ERR_WIN, "invalid window"),
    WEFT_CLASS(MPI_ERR_RMA_FLAVOR, "the window is of the wrong flavor"),
    WEFT_CLASS(MPI_ERR_PROC_ABORTED, "a peer process has aborted"),
    WEFT_CLASS(MPI_ERR_VALUE_TOO_LARGE, "the value is too large to store"),
    WEFT_CLASS(MPI_ERR_SESSION, "invalid session"),
    WEFT_CLASS(MPI_ERR_ERRHANDLER, "invalid error handler"),
    WEFT_CLASS(MPI_ERR_ABI, "error in the application binary interface"),
    WEFT_CLASS(MPI_T_ERR_CANNOT_INIT, "the tool interface cannot be initialized"),
    WEFT_CLASS(MPI_T_ERR_NOT_ACCESSIBLE, "the tool interface is not accessible now"),
    WEFT_CLASS(MPI_T_ERR_NOT_INITIALIZED, "the tool interface is not initialized"),
    WEFT_CLASS(MPI_T_ERR_NOT_SUPPORTED, "the tool interface does not support this"),
    WEFT_CLASS(MPI_T_ERR_MEMORY, "the tool interface is out of memory"),
    WEFT_CLASS(MPI_T_ERR_INVALID, "invalid use of the tool interface"),
    WEFT_CLASS(MPI_T_ERR_INVALID_INDEX, "invalid index"),
    WEFT_CLASS(MPI_T_ERR_INVALID_ITEM, "invalid item"),
    WEFT_CLASS(MPI_T_ERR_INVALID_SESSION, "invalid performance session"),
    WEFT_CLASS(MPI_T_ERR_INVALID_HANDLE, "invalid tool handle"),
    WEFT_CLASS(MPI_T_ERR_INVALID_NAME, "no such variable or category"),
    WEFT_CLASS(MPI_T_ERR_OUT_OF_HANDLES, "no tool handles are left"),
    WEFT_CLASS(MPI_T_ERR_OUT_OF_SESSIONS, "no performance sessions are left"),
    WEFT_CLASS(MPI_T_ERR_CVAR_SET_NOT_NOW, "the variable cannot be set now"),
    WEFT_CLASS(MPI_T_ERR_CVAR_SET_NEVER, "the variable can never be set"),
    WEFT_CLASS(MPI_T_ERR_PVAR_NO_WRITE, "the variable cannot be written or reset"),
    WEFT_CLASS(MPI_T_ERR_PVAR_NO_STARTSTOP, "the variable cannot be started or stopped"),
    WEFT_CLASS(MPI_T_ERR_PVAR_NO_ATOMIC, "the variable cannot be read and reset atomically"),
    WEFT_CLASS(MPI_ERR_LASTCODE, "the last standard error code"),
};

#undef WEFT_CLASS

}  // namespace

const ErrorClass* find_standard_class(int number) {
  for (const ErrorClass& error_class : standard_classes) {
    if (error_class.number == number) {
      return &error_class;
    }
  }
  return nullptr;
}

}  // namespace weft::mpi
