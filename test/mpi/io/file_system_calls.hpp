// Stands between the library and pread, pwrite and fdatasync, to count them and to make them fail.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "base/immovable.hpp"

namespace weft::test {

// It acts on this rank for as long as it lives.
struct SystemCalls : base::Immovable {
  SystemCalls();
  ~SystemCalls();

  // Collective.
  static int on_all_ranks(const std::atomic<int>& count);

  std::atomic<int> reads{0};
  std::atomic<int> writes{0};
  std::atomic<int> syncs{0};
  std::atomic<std::size_t> largest_bytes{0};

  // A call stops short of this offset, and one that starts there or beyond fails with `error`.
  std::int64_t failing_offset = std::numeric_limits<std::int64_t>::max();
  int error = 0;
  int sync_error = 0;

  // Every other call is interrupted, and the rest move at most so many bytes. Zero is for neither.
  std::size_t stutter_bytes = 0;
};

}  // namespace weft::test
