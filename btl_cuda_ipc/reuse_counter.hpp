// Which allocations are used often enough to be mapped for the sake of small data.
//
// A mapping saves a small message some microseconds, but takes 130 to open. A program that
// allocates a buffer for each message would only lose.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "datatype/buffer.hpp"
#include "gpu/allocation.hpp"
#include "gpu/context.hpp"

namespace weft::btl_cuda_ipc {

class ReuseCounter {
 public:
  // Counts a use of this device buffer's allocation, and says whether there have been enough.
  bool note_use(const datatype::Buffer& buffer) {
    if (uses_.size() == most_allocations) {
      uses_.clear();
    }
    const gpu::Allocation allocation = gpu::allocation_at(buffer.device->driver(), buffer.address);
    return ++uses_[allocation.buffer_id] > uses_before_mapping;
  }

 private:
  static constexpr std::uint64_t uses_before_mapping = 8;
  static constexpr std::size_t most_allocations = 4096;

  std::unordered_map<std::uint64_t, std::uint64_t> uses_;
};

}  // namespace weft::btl_cuda_ipc
