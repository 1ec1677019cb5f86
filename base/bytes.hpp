// Byte spans, sizes, and plain structs seen as bytes.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>

namespace weft::base {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

// Two 64-byte lines, because CPUs prefetch lines in pairs.
inline constexpr std::size_t false_sharing_range = 128;

constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) {
  return value / divisor + (value % divisor == 0 ? 0 : 1);
}

constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return divide_up(value, multiple) * multiple;
}

template <class Plain>
  requires std::is_trivially_copyable_v<Plain>
Bytes bytes_of(const Plain& value) {
  return std::as_bytes(std::span{&value, 1});
}

// Copies a struct out of the front of `bytes`, which need not be aligned.
template <class Plain>
  requires std::is_trivially_copyable_v<Plain>
Plain read_as(Bytes bytes) {
  Plain value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

// memcpy, defined also for an empty span with a null address.
inline void copy_bytes(std::byte* to, Bytes from) {
  if (!from.empty()) {
    std::memcpy(to, from.data(), from.size());
  }
}

}  // namespace weft::base
