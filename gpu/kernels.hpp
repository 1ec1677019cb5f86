// The kernels that an upper folder gives to every context.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::gpu {

struct KernelSet {
  const void* image = nullptr;  // A fatbin; null in a host-only build.
  std::span<const char* const> names;
};

// A position in KernelSet::names.
enum class KernelId : std::size_t {};

// Every kernel takes a struct of its own by value and strides over its work, so any grid is
// correct.
inline constexpr unsigned threads_per_block = 256;

// A kernel's second argument. Reporting its own end saves the stream an operation: the last block
// to finish stores `value` in `flag`, unless that is null.
struct CompletionFlag {
  // Finished blocks are counted on one of these. Kernels that may overlap need different ones.
  static constexpr unsigned block_counters = 3;

  std::uint32_t* flag = nullptr;
  std::uint32_t value = 0;
  std::uint32_t block_counter = 0;
};

}  // namespace weft::gpu
