#include "mpi/p2p/generalized_request.hpp"

#include <string_view>

namespace weft::mpi {
namespace {

base::Error callback_error(std::string_view callback, int code) {
  return {code, base::format("the generalized request's {} function returned {}", callback, code)};
}

}  // namespace

void GeneralizedRequest::complete() {
  if (done()) {
    base::fail(MPI_ERR_REQUEST, "the generalized request has been completed already");
  }
  outcome_.finish();
  pending_.reset();
}

void GeneralizedRequest::forget_failure() {
  outcome_.reset();
  outcome_.finish();
}

// The function is owed a status even when the program wants none, and cannot set its MPI_ERROR.
void GeneralizedRequest::report(MPI_Status* status) {
  forget_failure();
  MPI_Status reported{};
  write_empty_status(&reported);
  if (callbacks_.query != nullptr) {
    const int code = lock_.without([&] { return callbacks_.query(callbacks_.state, &reported); });
    if (code != MPI_SUCCESS) {
      outcome_.set_error(callback_error("query", code));
    }
  }
  if (status != MPI_STATUS_IGNORE) {
    reported.MPI_ERROR = status->MPI_ERROR;
    *status = reported;
  }
}

void GeneralizedRequest::retire() {
  if (callbacks_.free != nullptr) {
    const int code = lock_.without([&] { return callbacks_.free(callbacks_.state); });
    if (code != MPI_SUCCESS) {
      outcome_.set_error(callback_error("free", code));
    }
  }
}

void GeneralizedRequest::cancel() {
  if (callbacks_.cancel != nullptr) {
    const int complete = done() ? 1 : 0;
    const int code = lock_.without([&] { return callbacks_.cancel(callbacks_.state, complete); });
    if (code != MPI_SUCCESS) {
      throw callback_error("cancel", code);
    }
  }
}

}  // namespace weft::mpi
