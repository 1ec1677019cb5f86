#include "mpi/io/mode.hpp"

#include <fcntl.h>

#include <bit>

#include "base/error.hpp"

namespace weft::io {

void Mode::check() const {
  constexpr int access = MPI_MODE_RDONLY | MPI_MODE_RDWR | MPI_MODE_WRONLY;
  constexpr int known = access | MPI_MODE_APPEND | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE |
                        MPI_MODE_EXCL | MPI_MODE_SEQUENTIAL | MPI_MODE_UNIQUE_OPEN;
  if (has(~known)) {
    base::fail(MPI_ERR_AMODE, "the mode {:#x} has bits that are no MPI_MODE_ of files", bits);
  }
  if (!std::has_single_bit(static_cast<unsigned>(bits & access))) {
    base::fail(MPI_ERR_AMODE,
               "the mode needs exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY");
  }
  if (has(MPI_MODE_RDONLY) && has(MPI_MODE_CREATE | MPI_MODE_EXCL)) {
    base::fail(MPI_ERR_AMODE, "MPI_MODE_RDONLY excludes MPI_MODE_CREATE and MPI_MODE_EXCL");
  }
  if (has(MPI_MODE_RDWR) && has(MPI_MODE_SEQUENTIAL)) {
    base::fail(MPI_ERR_AMODE, "MPI_MODE_RDWR excludes MPI_MODE_SEQUENTIAL");
  }
}

int Mode::access_flags() const {
  if (has(MPI_MODE_RDWR)) {
    return O_RDWR;
  }
  return has(MPI_MODE_WRONLY) ? O_WRONLY : O_RDONLY;
}

int Mode::creation_flags() const {
  if (!has(MPI_MODE_CREATE)) {
    return 0;
  }
  return has(MPI_MODE_EXCL) ? O_CREAT | O_EXCL : O_CREAT;
}

void Mode::check_allows(Direction direction) const {
  if (direction == Direction::write && has(MPI_MODE_RDONLY)) {
    base::fail(MPI_ERR_READ_ONLY, "the file was opened with MPI_MODE_RDONLY");
  }
  if (direction == Direction::read && has(MPI_MODE_WRONLY)) {
    base::fail(MPI_ERR_ACCESS, "the file was opened with MPI_MODE_WRONLY");
  }
}

void Mode::check_allows_seeking() const {
  if (has(MPI_MODE_SEQUENTIAL)) {
    base::fail(MPI_ERR_UNSUPPORTED_OPERATION,
               "the file was opened with MPI_MODE_SEQUENTIAL, so only reads and writes at the "
               "shared pointer are allowed");
  }
}

}  // namespace weft::io
