// This node's devices, discovered when they are first needed.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "topo/discovery.hpp"

namespace weft::topo {

class LazyDevices {
 public:
  explicit LazyDevices(const base::Settings& settings) : settings_{settings} {}

  // Empty where no place on the node is better than another.
  const Devices& all() {
    if (!devices_) {
      const Discovery discovery{settings_};
      devices_ = discovery.matters() ? discovery.run() : Devices{};
    }
    return *devices_;
  }

  const Gpu* find_gpu(const std::array<char, 16>& uuid) {
    const auto gpu = std::ranges::find(all().gpus, gpu_uuid_text(uuid), &Gpu::uuid);
    return gpu == all().gpus.end() ? nullptr : &*gpu;
  }

 private:
  const base::Settings& settings_;
  std::optional<Devices> devices_;
};

}  // namespace weft::topo
