// The device engine's kernel, as every context loads it.
#pragma once

#include <array>

#include "gpu/kernels.hpp"

namespace weft::datatype {

// In a source file that the build writes. Null in a host-only build.
extern const void* const kernel_image;

inline gpu::KernelSet kernels() {
  static constexpr std::array names{"weft_worker"};
  return {kernel_image, names};
}

}  // namespace weft::datatype
