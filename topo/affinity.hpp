// The NICs and CPUs that suit a rank, given its GPU.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "topo/devices.hpp"
#include "topo/machine.hpp"
#include "topo/visible_gpus.hpp"

namespace weft::topo {

// The names of the nearest ports for one of `devices.gpus`, or none if the node offers no choice.
// GPUs that have the same nearest ports divide them in PCI order, so on nodes that are built alike
// the ranks of one local index are on one rail.
std::vector<std::string> nics_near(const Devices& devices, const Gpu& gpu);

struct DistantNic {
  const Nic* used;
  const Nic* nearest;
};

// Says so if even the best of the named ports takes the GPU's data through a CPU, where
// another would not, or to another NUMA node, where another would not.
std::optional<DistantNic> find_distant_nic(const Devices& devices, const Gpu& gpu,
                                           const std::vector<std::string>& ports);

// Where a rank that another launcher started should bind itself: all the CPUs near its GPU.
// There are none if that launcher has confined it to `allowed`, if all are equally near, or if the
// ranks with GPUs there outnumber the cores.
Processors own_binding(const Machine& machine, const Processors& allowed, const VisibleGpus& gpus,
                       int local_rank, int local_ranks);

}  // namespace weft::topo
