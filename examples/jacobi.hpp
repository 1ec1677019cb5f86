// What the two Jacobi solvers share. Both relax Laplace's equation on a square grid whose rows are
// divided among the ranks, and check that the answer is the same, bit for bit, as one rank's.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <vector>

#include "place.hpp"

namespace example {

// The whole grid then has fewer cells than an int can count.
inline constexpr int longest_edge = 32768;

struct Problem {
  int edge = 512;  // Not counting the fixed boundary.
  int steps = 200;

  int width() const { return edge + 2; }
};

// A rank's rows. In memory they have a halo row above and below: a neighbor's, or the boundary.
struct Slab {
  int rows_before = 0;
  int rows = 0;
  int above = MPI_PROC_NULL;
  int below = MPI_PROC_NULL;
};

struct Solution {
  Slab slab;
  std::vector<float> cells;  // Without the halo rows.
  float last_change = 0;
  double seconds = 0;
};

using Solver = Solution(const Problem& problem, const Place& place, MPI_Comm comm);

struct Clear {
  float* values;

  HOST_DEVICE void operator()(std::size_t index) const { values[index] = 0; }
};

struct Relax {
  const float* old_grid;
  float* new_grid;
  float* largest_change;
  std::size_t edge;

  HOST_DEVICE void operator()(std::size_t index) const {
    const std::size_t width = edge + 2;
    const std::size_t cell = (index / edge + 1) * width + index % edge + 1;
    new_grid[cell] = 0.25F * (old_grid[cell - width] + old_grid[cell + width] + old_grid[cell - 1] +
                              old_grid[cell + 1]);
    const float change = std::fabs(new_grid[cell] - old_grid[cell]);
    if (change > *largest_change) {
#ifdef __CUDA_ARCH__
      // Floats that are not negative have the same order as their bits.
      atomicMax(reinterpret_cast<int*>(largest_change), __float_as_int(change));
#else
      *largest_change = change;
#endif
    }
  }
};

inline Slab slab_of(const Problem& problem, MPI_Comm comm) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  Slab slab;
  slab.rows_before = problem.edge * rank / size;
  slab.rows = problem.edge * (rank + 1) / size - slab.rows_before;
  slab.above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  slab.below = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
  return slab;
}

// Rough everywhere, so that every halo matters from the first step.
inline std::vector<float> initial_grid(const Problem& problem, const Slab& slab) {
  std::vector<float> grid;
  for (int row = slab.rows_before; row < slab.rows_before + slab.rows + 2; ++row) {
    for (int column = 0; column < problem.width(); ++column) {
      grid.push_back(static_cast<float>((row * row + 7 * column) % 101));
    }
  }
  return grid;
}

inline bool matches_one_rank(const Solution& own, const Problem& problem, const Place& place,
                             int rank, Solver& solve) {
  const std::ptrdiff_t width = problem.width();
  Solution alone;
  alone.cells.resize(problem.edge * width);
  if (rank == 0) {
    alone = solve(problem, place, MPI_COMM_SELF);
  }
  MPI_Bcast(alone.cells.data(), problem.edge * problem.width(), MPI_FLOAT, 0, MPI_COMM_WORLD);
  MPI_Bcast(&alone.last_change, 1, MPI_FLOAT, 0, MPI_COMM_WORLD);
  const auto same_rows = alone.cells.begin() + own.slab.rows_before * width;
  const bool same_cells = std::equal(own.cells.begin(), own.cells.end(), same_rows);
  int same = same_cells && own.last_change == alone.last_change ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &same, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  return same == 1;
}

inline bool read_number(const char* text, int& number) {
  const char* const end = text + std::strlen(text);
  const auto result = std::from_chars(text, end, number);
  return result.ec == std::errc{} && result.ptr == end;
}

// Returns the program's exit code.
inline int run(int argc, char** argv, const Place& place, Solver& solve) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  Problem problem;
  const bool readable = argc <= 3 && (argc < 2 || read_number(argv[1], problem.edge)) &&
                        (argc < 3 || read_number(argv[2], problem.steps));
  if (!readable || problem.edge < size || problem.edge > longest_edge || problem.steps < 1) {
    if (rank == 0) {
      std::fprintf(stderr, "usage: %s [EDGE [STEPS]], with EDGE from %d to %d and STEPS > 0\n",
                   argv[0], size, longest_edge);
    }
    return 2;
  }

  const Solution solution = solve(problem, place, MPI_COMM_WORLD);
  const bool same = matches_one_rank(solution, problem, place, rank, solve);
  if (rank == 0) {
    std::printf("Jacobi on %d x %d cells, %d %s, in %s\n", problem.edge, problem.edge, size,
                size == 1 ? "rank" : "ranks", place.name());
    std::printf("%d steps of %.1f us; the last changed a cell by at most %g\n", problem.steps,
                solution.seconds / problem.steps * 1e6, solution.last_change);
    std::printf("The answer %s one rank's\n", same ? "is the same as" : "DIFFERS from");
  }
  return same ? 0 : 1;
}

}  // namespace example
