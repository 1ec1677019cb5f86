// Hints about memory that passes between cores. None changes what a program computes, and a
// CPU that does not know one ignores it.
#pragma once

#include <cstddef>
#include <cstring>

#include "base/bytes.hpp"

namespace weft::base {

inline constexpr std::size_t line_bytes = 64;

inline void prefetch_to_read(Bytes memory) {
  for (std::size_t offset = 0; offset < memory.size(); offset += line_bytes) {
    __builtin_prefetch(memory.data() + offset);
  }
}

// Takes the lines from the cores that last read them, which a store would otherwise wait for.
inline void prefetch_to_write(Bytes memory) {
  for (std::size_t offset = 0; offset < memory.size(); offset += line_bytes) {
#if defined(__x86_64__)
    asm volatile("prefetchw %0" : : "m"(memory[offset]));
#else
    __builtin_prefetch(memory.data() + offset, 1);
#endif
  }
}

// Moves the lines to the cache that all cores share, where a reader finds them sooner.
inline void demote([[maybe_unused]] Bytes memory) {
#if defined(__x86_64__)
  for (std::size_t offset = 0; offset < memory.size(); offset += line_bytes) {
    asm volatile("cldemote %0" : : "m"(memory[offset]));
  }
#endif
}

// For at most one line, where a call of memcpy would cost more than the copy.
[[gnu::always_inline]] inline void copy_few_bytes(std::byte* to, Bytes from) {
  const auto copy_both_ends = [&](std::size_t bytes) {
    std::memcpy(to, from.data(), bytes);
    std::memcpy(to + from.size() - bytes, from.data() + from.size() - bytes, bytes);
  };
  if (from.size() > 32) {
    copy_both_ends(32);
  } else if (from.size() >= 16) {
    copy_both_ends(16);
  } else if (from.size() >= 8) {
    copy_both_ends(8);
  } else if (from.size() >= 4) {
    copy_both_ends(4);
  } else if (from.size() >= 2) {
    copy_both_ends(2);
  } else if (!from.empty()) {
    *to = from.front();
  }
}

}  // namespace weft::base
