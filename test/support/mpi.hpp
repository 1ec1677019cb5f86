// For test programs that run as several ranks, under the main() of mpi_main.cpp.
//
// Every rank runs every test case, in the order written, with a barrier after each. The first
// failed assertion on any rank is printed and ends the job. Assert on the main thread only.
#pragma once

#include <mpi.h>

#include <string>

#include "base/immovable.hpp"
#include "support/catch.hpp"
#include "support/memory.hpp"

namespace weft::test {

// How main() starts and ends MPI. The hooks run outside any test case, and fail by throwing.
struct MpiProgram {
  int thread_level = MPI_THREAD_SINGLE;  // The option --thread-multiple also raises it.
  void (*before_init)() = nullptr;
  void (*before_finalize)() = nullptr;
  void (*after_finalize)() = nullptr;
};

// At namespace scope: const bool configured = test::configure({.thread_level = ...});
bool configure(const MpiProgram& program) noexcept;

int rank(MPI_Comm comm = MPI_COMM_WORLD);
int size(MPI_Comm comm = MPI_COMM_WORLD);

int error_class(int code);
std::string error_text(int code);

// While one of these lives, errors on the communicator are returned instead of ending the job.
class ErrorsReturn : base::Immovable {
 public:
  explicit ErrorsReturn(MPI_Comm comm = MPI_COMM_WORLD);
  ~ErrorsReturn();

 private:
  MPI_Comm comm_;
  MPI_Errhandler previous_ = MPI_ERRHANDLER_NULL;
};

}  // namespace weft::test
