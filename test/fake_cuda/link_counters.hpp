// Counts the bytes that this process has sent over the link between each pair of GPUs.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "fake_cuda/machine.hpp"
#include "fake_cuda/memory.hpp"
#include "gpu/engine/step.hpp"

namespace weft::fake_cuda {

class LinkCounters {
 public:
  LinkCounters(const Machine& machine, Memory& memory) : machine_{machine}, memory_{memory} {}

  void count_copy(const std::byte* to, const std::byte* from, std::size_t bytes);

  // For a part of one of the device engine's steps. Each load is counted, since a GPU's shared
  // cache does not hold a peer's memory.
  void count_step(const gpu::Step& step, std::size_t bytes, CUdevice device);

  std::size_t step_bytes() const { return step_bytes_; }

  std::size_t bytes_between(int from_gpu, int to_gpu) const {
    return bytes_.at(from_gpu).at(to_gpu);
  }

 private:
  // Nothing for host memory.
  std::optional<int> gpu_holding(const std::byte* address) const;
  void count(std::optional<int> from_gpu, std::optional<int> to_gpu, std::size_t bytes);

  const Machine& machine_;
  Memory& memory_;
  std::array<std::array<std::size_t, most_gpus>, most_gpus> bytes_{};
  std::size_t step_bytes_ = 0;
};

}  // namespace weft::fake_cuda
