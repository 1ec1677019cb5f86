// Positions, which Fortran counts from 1, and the lengths of arrays that only a communicator knows.
#pragma once

#include <mpi.h>

#include "base/immovable.hpp"

namespace weft::fortran {

// The output of MPI_Waitany and its like.
class Index : base::Immovable {
 public:
  explicit Index(int* index) : index_{index} {}
  ~Index() { *index_ = from_zero_ == MPI_UNDEFINED ? MPI_UNDEFINED : from_zero_ + 1; }

  operator int*() { return &from_zero_; }

 private:
  int* index_;
  int from_zero_ = MPI_UNDEFINED;
};

// For the outputs of MPI_Waitsome and its like, which has returned `code`.
void count_from_one(int* indices, const int* count, int code);

// The rest give 0 for a communicator that does not suit, which the call itself then reports.

// The size of the group, or of the remote group.
int peer_count(int comm);

struct NeighborCounts {
  int sources = 0;
  int destinations = 0;
};

NeighborCounts neighbor_counts(int comm);

// For an array that only the root need have: `count` there, and 0 elsewhere.
int count_at_root(int count, int root, int comm);

}  // namespace weft::fortran
