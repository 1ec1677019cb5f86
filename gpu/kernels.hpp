// The kernels that an upper folder gives to every context.
#pragma once

#include <span>

namespace weft::gpu {

struct KernelSet {
  const void* image = nullptr;  // A fatbin; null in a host-only build.
  std::span<const char* const> names;
};

}  // namespace weft::gpu
