// This rank's neighbors in a ring of all ranks. A rank that is alone is its own neighbor.
#pragma once

#include <mpi.h>

#include <array>

#include "support/mpi.hpp"

namespace weft::test {

inline int next_rank() {
  return (rank() + 1) % size();
}

inline int previous_rank() {
  return (rank() + size() - 1) % size();
}

inline int count_in(const MPI_Status& status, MPI_Datatype type = MPI_BYTE) {
  int count = 0;
  MPI_Get_count(&status, type, &count);
  return count;
}

// One size for each protocol: nothing, inline, eager, and rendezvous.
inline constexpr std::array message_sizes{0, 8, 3000, 300'000};

}  // namespace weft::test
