// The kernels that the fake can run, as host functions.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include "fake_cuda/kernel_bodies.hpp"

namespace weft::fake_cuda {

struct Kernel {
  const datatype::KernelBody* body;  // Null for the device engine's, which has the rings instead.
  std::shared_ptr<std::array<gpu::DeviceRing, gpu::queue_kinds>> device_rings;
};

std::optional<Kernel> find_kernel(std::string_view name);

}  // namespace weft::fake_cuda
