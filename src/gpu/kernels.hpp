// The kernels that an upper folder gives to every context.
#pragma once

#include <cstddef>
#include <span>

namespace weft::gpu {

struct KernelSet {
  const void* image = nullptr;  // A fatbin; null in a host-only build.
  std::span<const char* const> names;
};

// A position in KernelSet::names.
enum class KernelId : std::size_t {};

// Every kernel takes one struct by value and strides over its work, so any grid is correct.
inline constexpr unsigned threads_per_block = 256;

}  // namespace weft::gpu
