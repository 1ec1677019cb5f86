// Reads a node's devices out of hwloc's tree.
#pragma once

#include <optional>
#include <vector>

#include "topo/devices.hpp"
#include "topo/machine.hpp"

namespace weft::topo {

// NVIDIA's GPUs and the active RDMA ports. UUIDs and NVLinks are known only if the machine comes
// from a file that has them.
Devices devices_in(const Machine& machine);

// Completes the slots of GPUs whose addresses are known, and sorts them. Returns nothing if the
// machine lacks one of them.
std::optional<std::vector<Gpu>> locate_gpus(const Machine& machine, std::vector<Gpu> gpus);

}  // namespace weft::topo
