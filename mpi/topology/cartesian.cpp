#include "mpi/topology/cartesian.hpp"

#include <mpi.h>

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "base/error.hpp"

namespace weft::mpi {
namespace {

// The position on the axis, or nothing beyond an edge that does not wrap.
std::optional<int> place_on(Cartesian::Axis axis, std::int64_t coordinate) {
  if (axis.periodic) {
    return static_cast<int>((coordinate % axis.extent + axis.extent) % axis.extent);
  }
  if (coordinate < 0 || coordinate >= axis.extent) {
    return std::nullopt;
  }
  return static_cast<int>(coordinate);
}

}  // namespace

Cartesian::Cartesian(std::vector<Axis> axes) : axes_{std::move(axes)} {
  for (const Axis& axis : axes_) {
    if (axis.extent <= 0) {
      base::fail(MPI_ERR_DIMS, "dimension {} of the grid is {}; it must be positive",
                 &axis - axes_.data(), axis.extent);
    }
    if (__builtin_mul_overflow(size_, axis.extent, &size_)) {
      base::fail(MPI_ERR_DIMS, "the grid has more than {} ranks", std::numeric_limits<int>::max());
    }
  }
}

std::vector<int> Cartesian::coordinates_of(int rank) const {
  if (rank < 0 || rank >= size_) {
    base::fail(MPI_ERR_RANK, "rank {} is not in the grid, whose size is {}", rank, size_);
  }
  std::vector<int> coordinates(axes_.size());
  for (std::size_t axis = axes_.size(); axis > 0; --axis) {
    const int extent = axes_[axis - 1].extent;
    coordinates[axis - 1] = rank % extent;
    rank /= extent;
  }
  return coordinates;
}

int Cartesian::rank_at(std::span<const int> coordinates) const {
  int rank = 0;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    const std::optional<int> place = place_on(axes_[axis], coordinates[axis]);
    if (!place) {
      base::fail(MPI_ERR_ARG,
                 "coordinate {} is outside dimension {}, which has {} ranks and is not periodic",
                 coordinates[axis], axis, axes_[axis].extent);
    }
    rank = rank * axes_[axis].extent + *place;
  }
  return rank;
}

Cartesian::Shift Cartesian::shift(int rank, int axis, int distance) const {
  if (axis < 0 || axis >= std::ssize(axes_)) {
    base::fail(MPI_ERR_ARG, "direction {} is not one of the grid's {} dimensions", axis,
               axes_.size());
  }
  const std::vector<int> coordinates = coordinates_of(rank);
  return {.source = step(coordinates, axis, -std::int64_t{distance}),
          .destination = step(coordinates, axis, distance)};
}

Cartesian Cartesian::subgrid(std::span<const int> keep) const {
  std::vector<Axis> kept;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (keep[axis] != 0) {
      kept.push_back(axes_[axis]);
    }
  }
  return Cartesian{std::move(kept)};
}

int Cartesian::origin_of_subgrid(std::span<const int> keep, int rank) const {
  std::vector<int> coordinates = coordinates_of(rank);
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (keep[axis] != 0) {
      coordinates[axis] = 0;
    }
  }
  return rank_at(coordinates);
}

int Cartesian::step(std::vector<int> coordinates, int axis, std::int64_t distance) const {
  const std::optional<int> place = place_on(axes_[axis], coordinates[axis] + distance);
  if (!place) {
    return MPI_PROC_NULL;
  }
  coordinates[axis] = *place;
  return rank_at(coordinates);
}

}  // namespace weft::mpi
