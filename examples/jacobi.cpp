// A Jacobi solver that passes its grid to ordinary MPI calls, on a GPU if there is one.
//   nvcc -x cu -ccbin mpicxx jacobi.cpp -o jacobi && mpirun -n 4 ./jacobi [EDGE [STEPS]]
#include "jacobi.hpp"

#include <mpi.h>

#include <utility>
#include <vector>

#include "place.hpp"

namespace example {
namespace {

// The pointers go to MPI as they are, wherever the grid lives.
void exchange_halos(float* grid, int width, const Slab& slab, MPI_Comm comm) {
  float* const first_row = grid + width;
  float* const last_row = grid + std::ptrdiff_t{slab.rows} * width;
  MPI_Sendrecv(first_row, width, MPI_FLOAT, slab.above, 0, last_row + width, width, MPI_FLOAT,
               slab.below, 0, comm, MPI_STATUS_IGNORE);
  MPI_Sendrecv(last_row, width, MPI_FLOAT, slab.below, 0, first_row - width, width, MPI_FLOAT,
               slab.above, 0, comm, MPI_STATUS_IGNORE);
}

Solution solve(const Problem& problem, const Place& place, MPI_Comm comm) {
  const Slab slab = slab_of(problem, comm);
  const std::size_t edge = problem.edge;
  const std::size_t rows = slab.rows;
  const std::vector<float> initial = initial_grid(problem, slab);
  Place::Array grid = place.upload(initial);
  Place::Array next = place.upload(initial);
  const Place::Array change = place.upload({0});

  MPI_Barrier(comm);
  const double start = MPI_Wtime();
  for (int step = 0; step < problem.steps; ++step) {
    place.for_each(1, Clear{change.get()});
    place.for_each(rows * edge, Relax{grid.get(), next.get(), change.get(), edge});
    std::swap(grid, next);
    exchange_halos(grid.get(), problem.width(), slab, comm);
    MPI_Allreduce(MPI_IN_PLACE, change.get(), 1, MPI_FLOAT, MPI_MAX, comm);
  }
  const double seconds = MPI_Wtime() - start;
  return {slab, place.download(grid.get() + problem.width(), rows * problem.width()),
          place.download(change.get(), 1).front(), seconds};
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int exit_code = example::run(argc, argv, example::Place{}, example::solve);
  MPI_Finalize();
  return exit_code;
}
