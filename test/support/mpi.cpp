#include "support/mpi.hpp"

#include <array>

namespace weft::test {

int rank(MPI_Comm comm) {
  int result = 0;
  MPI_Comm_rank(comm, &result);
  return result;
}

int size(MPI_Comm comm) {
  int result = 0;
  MPI_Comm_size(comm, &result);
  return result;
}

int error_class(int code) {
  int result = 0;
  MPI_Error_class(code, &result);
  return result;
}

std::string error_text(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return text.data();
}

ErrorsReturn::ErrorsReturn(MPI_Comm comm) : comm_{comm} {
  MPI_Comm_get_errhandler(comm_, &previous_);
  MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
}

ErrorsReturn::~ErrorsReturn() {
  MPI_Comm_set_errhandler(comm_, previous_);
  MPI_Errhandler_free(&previous_);
}

}  // namespace weft::test
