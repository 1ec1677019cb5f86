// Allocates each kind of memory that applications take from CUDA, on the current device.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

#include "memory.hpp"

namespace weft::bench {

inline void require(cudaError_t result, const char* call) {
  if (result != cudaSuccess) {
    throw std::runtime_error{std::string{call} + ": " + cudaGetErrorString(result)};
  }
}

inline int current_device() {
  int device = 0;
  require(cudaGetDevice(&device), "cudaGetDevice");
  return device;
}

class ExpandableSegment;

class DeviceAllocator {
 public:
  // Any stream may use the memory at once.
  std::shared_ptr<void> allocate(std::size_t bytes, MemoryKind kind);

 private:
  // Each is made on first use, and lasts as long as any memory from it.
  std::shared_ptr<CUmemPoolHandle_st> shareable_pool_;
  std::shared_ptr<ExpandableSegment> segment_;
};

}  // namespace weft::bench
