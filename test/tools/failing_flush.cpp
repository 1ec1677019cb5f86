// Preloaded into weft-bench, it makes one rank fail while a window is open, as a CUDA error would.
#include <mpi.h>

#include <stdexcept>

int MPI_Win_flush(int /*rank*/, MPI_Win /*win*/) {
  throw std::runtime_error{"the origin has failed"};
}
