// What NVIDIA's management library knows of the GPUs. Asking it does not initialise CUDA.
#pragma once

#include <vector>

#include "topo/devices.hpp"

namespace weft::topo {

// The GPUs that this process may open, whatever CUDA_VISIBLE_DEVICES says. Of their slots only the
// addresses are set. There are none if NVML is missing or fails.
std::vector<Gpu> gpus_from_nvml();

}  // namespace weft::topo
