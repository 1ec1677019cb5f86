// Where a run of packed bytes lies in a file.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "datatype/buffer.hpp"
#include "datatype/type.hpp"

namespace weft::io {

using datatype::Buffer;
using Offset = std::int64_t;

// The bytes of a file from `first` up to, but not including, `end`.
struct Range {
  Offset first = 0;
  Offset end = 0;

  static Range at(Offset first, std::size_t bytes) {
    return {first, first + static_cast<Offset>(bytes)};
  }

  bool empty() const { return end <= first; }
  std::size_t bytes() const { return static_cast<std::size_t>(end - first); }
};

inline Range hull(Range one, Range other) {
  if (one.empty() || other.empty()) {
    return one.empty() ? other : one;
  }
  return {std::min(one.first, other.first), std::max(one.end, other.end)};
}

// `count` runs of `bytes` each, `stride` apart.
struct StridedRuns {
  Offset offset = 0;
  std::size_t bytes = 0;
  std::size_t count = 0;
  Offset stride = 0;

  Range at(std::size_t run) const {
    return Range::at(offset + static_cast<Offset>(run) * stride, bytes);
  }
};

// What is known of a FileExtents without walking through it.
struct AccessPattern {
  bool ascending = true;  // Each byte lies after the one before it.
  std::size_t mean_run_bytes = 1;
};

// It is a datatype::Buffer in an address space that is the file, so it is cut in logarithmic time,
// and the datatype code copies between it and an image of that part of the file.
class FileExtents {
 public:
  FileExtents() = default;

  // `tiles` elements of `tile`, whose bytes all have offsets that are valid.
  FileExtents(const datatype::Type& tile, std::int64_t tiles, Offset origin, AccessPattern pattern);

  // The runs are ascending, and none is empty.
  explicit FileExtents(std::span<const StridedRuns> list);

  std::size_t bytes() const { return packed_.bytes; }
  bool ascending() const { return packed_.contiguous() || pattern_.ascending; }

  // An estimate, which is exact for one run.
  std::size_t runs() const;

  FileExtents slice(std::size_t start, std::size_t length) const;

  // The offset of one of its bytes.
  Offset offset_of(std::size_t position) const;

  // From its lowest byte to its highest.
  Range range() const;

  // How many of its bytes lie before `offset`, if it is ascending.
  std::size_t bytes_before(Offset offset) const;

  // The same bytes in `image`, which is host memory that mirrors the file from `image_offset` on.
  Buffer in(const Buffer& image, Offset image_offset) const;

  // Both go in packed order. The second joins runs that touch.
  void for_each_strided_runs(const std::function<void(const StridedRuns&)>& visit) const;
  void for_each_run(const std::function<void(Range)>& visit) const;

 private:
  Buffer packed_;
  AccessPattern pattern_;
};

enum class Direction { read, write };

// Bytes in memory and their extents in a file, which have the same size.
struct FileTransfer {
  Direction direction = Direction::read;
  FileExtents extents;
  Buffer data;

  FileTransfer slice(std::size_t start, std::size_t length) const {
    return {direction, extents.slice(start, length), data.slice(start, length)};
  }
};

}  // namespace weft::io
