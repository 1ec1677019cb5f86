#include "mpi/object/error_handler.hpp"

#include <array>
#include <utility>

#include "base/error.hpp"

namespace weft::mpi {

std::shared_ptr<ErrorHandler> ErrorHandler::predefined(MPI_Errhandler handle) {
  // Never destroyed, because programs call MPI from their own static destructors.
  static auto& handlers =
      *new std::array{ErrorHandler{MPI_ERRORS_ARE_FATAL}, ErrorHandler{MPI_ERRORS_ABORT},
                      ErrorHandler{MPI_ERRORS_RETURN}};
  for (ErrorHandler& handler : handlers) {
    if (handler.handle() == handle) {
      return {std::shared_ptr<void>{}, &handler};
    }
  }
  return nullptr;
}

ErrorHandler::ErrorHandler(ObjectKind kind, Callback callback)
    : kind_{kind}, callback_{std::move(callback)} {}

void ErrorHandler::notify(AnyHandle object, int code) const {
  if (callback_) {
    callback_(object, code);
  }
}

void ErrorHandler::check_serves(ObjectKind kind) const {
  if (!is_predefined() && kind != kind_) {
    base::fail(MPI_ERR_ERRHANDLER, "the error handler was created for a {}, not for a {}",
               name_of(kind_), name_of(kind));
  }
}

}  // namespace weft::mpi
