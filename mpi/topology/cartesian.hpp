// The arithmetic of a grid of ranks, numbered in row-major order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft::mpi {

class Cartesian {
 public:
  struct Axis {
    int extent;
    bool periodic;
  };

  struct Shift {
    int source;
    int destination;
  };

  // Throws unless each extent is positive and their product fits an int. No axes make one rank.
  explicit Cartesian(std::vector<Axis> axes);

  std::span<const Axis> axes() const { return axes_; }
  int size() const { return size_; }

  std::vector<int> coordinates_of(int rank) const;

  // Takes a coordinate for each axis, and wraps those of periodic axes.
  int rank_at(std::span<const int> coordinates) const;

  // The ranks `distance` before and after `rank` along an axis, or MPI_PROC_NULL beyond an edge.
  Shift shift(int rank, int axis, int distance) const;

  // The grid of the axes for which `keep` is not zero.
  Cartesian subgrid(std::span<const int> keep) const;

  // The first rank of the one such subgrid that holds `rank`.
  int origin_of_subgrid(std::span<const int> keep, int rank) const;

 private:
  int step(std::vector<int> coordinates, int axis, std::int64_t distance) const;

  std::vector<Axis> axes_;
  int size_ = 1;
};

}  // namespace weft::mpi
