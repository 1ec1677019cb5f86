// Which bytes of a range have been written. Writers may overlap, so a count would not tell.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mpi/io/file_extents.hpp"

namespace weft::io {

class Coverage {
 public:
  Coverage() = default;
  explicit Coverage(Range range);

  // `extents` lies within the range.
  void add(const FileExtents& extents);

  // The first run of written bytes at or after `offset`. It is empty if there is none.
  Range next_run(Offset offset) const;

 private:
  void mark(Range run);
  Offset next_with(bool written, Offset offset) const;

  Range range_;
  std::vector<std::uint64_t> words_;  // A bit for each byte.
};

}  // namespace weft::io
