#include "topo/affinity.hpp"

#include <algorithm>

namespace weft::topo {
namespace {

using Nics = std::vector<const Nic*>;

// A NIC for storage or management may be the nearest, but leads elsewhere or is slow.
Nics fabric_ports(const Devices& devices) {
  const bool has_infiniband = std::ranges::any_of(devices.nics, &Nic::is_infiniband);
  Nics ports;
  unsigned fastest = 0;
  for (const Nic& nic : devices.nics) {
    if (nic.is_infiniband == has_infiniband) {
      ports.push_back(&nic);
      fastest = std::max(fastest, nic.pci_megabytes_per_second);
    }
  }
  std::erase_if(ports,
                [fastest](const Nic* nic) { return nic->pci_megabytes_per_second < fastest / 3; });
  return ports;
}

Nics nearest_of(Nics ports, const Gpu& gpu) {
  const auto path = [&gpu](const Nic* nic) { return path_between(gpu.slot, nic->slot); };
  const Path shortest = path(std::ranges::min(ports, {}, path));
  std::erase_if(ports, [&](const Nic* nic) { return path(nic) != shortest; });
  return ports;
}

}  // namespace

std::vector<std::string> nics_near(const Devices& devices, const Gpu& gpu) {
  if (devices.nics.size() < 2) {
    return {};
  }
  const Nics ports = fabric_ports(devices);
  const Nics nearest = nearest_of(ports, gpu);
  std::size_t position = 0;
  std::size_t sharers = 1;
  for (const Gpu& other : devices.gpus) {
    if (other.slot.address != gpu.slot.address && nearest_of(ports, other) == nearest) {
      position += other.slot.address < gpu.slot.address ? 1 : 0;
      ++sharers;
    }
  }
  const std::size_t first = position * nearest.size() / sharers;
  const std::size_t end = std::max(first + 1, (position + 1) * nearest.size() / sharers);
  std::vector<std::string> names;
  for (std::size_t index = first; index < end; ++index) {
    names.push_back(nearest[index]->name);
  }
  return names;
}

std::optional<DistantNic> find_distant_nic(const Devices& devices, const Gpu& gpu,
                                           const std::vector<std::string>& ports) {
  Nics used;
  for (const Nic& nic : devices.nics) {
    if (std::ranges::count(ports, nic.name) != 0) {
      used.push_back(&nic);
    }
  }
  if (used.empty()) {
    return std::nullopt;
  }
  const DistantNic distant{nearest_of(used, gpu).front(),
                           nearest_of(fabric_ports(devices), gpu).front()};
  const auto grade = [&gpu](const Nic* nic) {
    const Path path = path_between(gpu.slot, nic->slot);
    return static_cast<int>(path > Path::switches) + static_cast<int>(path == Path::system);
  };
  return grade(distant.used) > grade(distant.nearest) ? std::optional{distant} : std::nullopt;
}

Processors own_binding(const Machine& machine, const Processors& allowed, const VisibleGpus& gpus,
                       int local_rank, int local_ranks) {
  const Gpu* own = gpus.of_rank(local_rank);
  if (own == nullptr || allowed != machine.processors() || own->slot.processors == allowed) {
    return {};
  }
  const Processors& near = own->slot.processors;
  std::size_t nearby_ranks = 0;
  for (int rank = 0; rank < local_ranks; ++rank) {
    const Gpu* gpu = gpus.of_rank(rank);
    nearby_ranks += gpu != nullptr && gpu->slot.processors == near ? 1 : 0;
  }
  return nearby_ranks <= machine.divide(near, Level::core).size() ? near : Processors{};
}

}  // namespace weft::topo
