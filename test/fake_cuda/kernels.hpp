// The kernels that the fake can run, as host functions.
#pragma once

#include <optional>
#include <string_view>

#include "fake_cuda/kernel_bodies.hpp"

namespace weft::fake_cuda {

struct Kernel {
  const datatype::KernelBody* body;
  bool takes_completion_flag;
};

std::optional<Kernel> find_kernel(std::string_view name);

}  // namespace weft::fake_cuda
