// Hands out parts of a range of offsets, the lowest that fits first.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace weft::base {

struct OffsetRange {
  std::size_t offset = 0;
  std::size_t bytes = 0;

  std::size_t end() const { return offset + bytes; }
};

// Its cost grows with the number of gaps, so it suits parts that are short-lived.
class RangeAllocator {
 public:
  explicit RangeAllocator(OffsetRange whole) : gaps_{whole} {}

  // `bytes` is not zero.
  std::optional<OffsetRange> allocate(std::size_t bytes) {
    const auto gap =
        std::ranges::find_if(gaps_, [&](OffsetRange one) { return one.bytes >= bytes; });
    if (gap == gaps_.end()) {
      return std::nullopt;
    }
    const OffsetRange part{gap->offset, bytes};
    *gap = {part.end(), gap->bytes - bytes};
    if (gap->bytes == 0) {
      gaps_.erase(gap);
    }
    return part;
  }

  void free(OffsetRange part) {
    auto next = std::ranges::upper_bound(gaps_, part.offset, {}, &OffsetRange::offset);
    if (next != gaps_.end() && next->offset == part.end()) {
      part.bytes += next->bytes;
      next = gaps_.erase(next);
    }
    if (next != gaps_.begin() && std::prev(next)->end() == part.offset) {
      std::prev(next)->bytes += part.bytes;
    } else {
      gaps_.insert(next, part);
    }
  }

 private:
  std::vector<OffsetRange> gaps_;  // In order, and never adjacent.
};

}  // namespace weft::base
