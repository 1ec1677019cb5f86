// Chooses the shape of a grid, for MPI_Dims_create.
#pragma once

#include <span>

namespace weft::mpi {

// Replaces the zeros in `extents` so that their product is `ranks`. The new extents do not
// increase, and the largest and the smallest are as close to each other as they can be.
void dims_create(int ranks, std::span<int> extents);

}  // namespace weft::mpi
