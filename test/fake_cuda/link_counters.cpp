#include "fake_cuda/link_counters.hpp"

#include <span>

namespace weft::fake_cuda {

void LinkCounters::count_copy(const std::byte* to, const std::byte* from, std::size_t bytes) {
  count(gpu_holding(from), gpu_holding(to), bytes);
}

void LinkCounters::count_step(const gpu::Step& step, std::size_t bytes, CUdevice device) {
  const int own = machine_.gpu_of(device);
  for (const std::byte* input : std::span{step.operands, step.header.inputs}) {
    count(gpu_holding(input), own, bytes);
  }
  for (const std::byte* output : std::span{step.outputs(), step.header.outputs}) {
    count(own, gpu_holding(output), bytes);
  }
  step_bytes_ += bytes;
}

std::optional<int> LinkCounters::gpu_holding(const std::byte* address) const {
  const Region* region = memory_.find(address);
  if (region == nullptr || region->on_host()) {
    return std::nullopt;
  }
  return region->import ? region->import->handle().gpu : machine_.gpu_of(region->device);
}

void LinkCounters::count(std::optional<int> from_gpu, std::optional<int> to_gpu,
                         std::size_t bytes) {
  if (from_gpu && to_gpu && from_gpu != to_gpu) {
    bytes_[*from_gpu][*to_gpu] += bytes;
  }
}

}  // namespace weft::fake_cuda
