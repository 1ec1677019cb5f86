// This folder's kernels, as every context loads them, and the one that batches copies.
#pragma once

#include <cstddef>
#include <span>

#include "gpu/kernels.hpp"

namespace weft::gpu {
class Stream;
}

namespace weft::datatype {

const gpu::KernelSet& kernels();

struct DeviceCopy {
  std::byte* to;
  const std::byte* from;
  std::size_t bytes;
};

// Queues copies that may run in any order, dozens to a kernel launch. In a context without kernels
// each goes to a copy engine.
void enqueue_copies(gpu::Stream& stream, std::span<const DeviceCopy> copies);

}  // namespace weft::datatype
