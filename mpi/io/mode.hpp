// The mode in which a file is opened, and what it allows.
#pragma once

#include <mpi.h>

#include "mpi/io/file_extents.hpp"

namespace weft::io {

struct Mode {
  int bits;

  bool has(int bit) const { return (bits & bit) != 0; }

  // Throws MPI_ERR_AMODE for a combination that the standard forbids.
  void check() const;

  // The flags of open(2), without those that create a file, and those alone.
  int access_flags() const;
  int creation_flags() const;

  void check_allows(Direction direction) const;

  // Throws for a sequential file, which has only the shared pointer, and only forwards.
  void check_allows_seeking() const;
};

}  // namespace weft::io
