// The GPUs as CUDA will number them for a process, and the one that a rank is taken to use.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "topo/devices.hpp"

namespace weft::topo {

inline constexpr const char* visible_gpus_variable = "CUDA_VISIBLE_DEVICES";

// `mpirun --gpu-bind` sets this to the list that it made. While the two variables are equal, the
// rank's GPU is the first.
inline constexpr const char* rotated_gpus_variable = "MPIRUN_GPU_BIND";

bool own_gpu_is_first(const char* const* environment);

class VisibleGpus {
 public:
  // `environment` is a null-ended list such as `environ`. `devices` must outlive this.
  VisibleGpus(const Devices& devices, const char* const* environment);

  bool empty() const { return entries_.empty(); }

  // The local rank modulo the visible GPUs. Null if there is none, or if only CUDA could say which.
  const Gpu* of_rank(int local_rank) const;

  // The same GPUs as a value for CUDA_VISIBLE_DEVICES, starting with the rank's own.
  std::string rotated_for(int local_rank) const;

 private:
  struct Entry {
    std::string name;
    const Gpu* gpu;
  };

  bool add(const Devices& devices, std::string_view name);
  std::size_t index_for(int local_rank) const;

  std::vector<Entry> entries_;
  bool numbers_follow_pci_;
  bool own_is_first_ = false;
};

}  // namespace weft::topo
