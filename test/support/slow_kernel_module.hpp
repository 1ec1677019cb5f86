// Loads and launches the kernel of slow_kernel.hpp. The program needs `slow_kernel` in its sources.
#pragma once

#include "base/immovable.hpp"
#include "support/cuda.hpp"
#include "support/slow_kernel.hpp"

namespace weft::test {

// In a source file that the build writes.
extern const void* const kernel_image;

class SlowKernel : base::Immovable {
 public:
  SlowKernel() {
    CUDA(cuModuleLoadData)(&module_, kernel_image);
    CUDA(cuModuleGetFunction)(&function_, module_, "slow_add");
  }

  ~SlowKernel() { CUDA(cuModuleUnload).attempt(module_); }

  void launch(CUstream stream, SlowAdd job) const {
    void* argument = &job;
    CUDA(cuLaunchKernel)(function_, 1, 1, 1, 64, 1, 1, 0, stream, &argument, nullptr);
  }

 private:
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

}  // namespace weft::test
