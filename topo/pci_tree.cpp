#include "topo/pci_tree.hpp"

#include <hwloc.h>

#include <algorithm>
#include <memory>

#include "base/text.hpp"

namespace weft::topo {
namespace {

constexpr unsigned nvidia_vendor = 0x10de;
constexpr unsigned display_class = 0x03;
constexpr std::string_view port_is_active = "4";

PciAddress address_of_device(const hwloc_obj* device) {
  const auto& pci = device->attr->pcidev;
  return pci_address(pci.domain, pci.bus, pci.dev, pci.func);
}

bool is_gpu(const hwloc_obj* object) {
  return object->type == HWLOC_OBJ_PCI_DEVICE && object->attr->pcidev.vendor_id == nvidia_vendor &&
         object->attr->pcidev.class_id >> 8U == display_class;
}

std::vector<hwloc_obj_t> pci_devices(const Machine& machine) {
  std::vector<hwloc_obj_t> devices;
  hwloc_obj_t device = nullptr;
  while ((device = hwloc_get_next_pcidev(machine.native(), device)) != nullptr) {
    devices.push_back(device);
  }
  std::ranges::sort(devices, {}, address_of_device);
  return devices;
}

Slot slot_of(const Machine& machine, hwloc_obj_t device) {
  Slot slot{.address = address_of_device(device), .processors = machine.processors_near(device)};
  for (hwloc_obj_t above = device->parent; above->type == HWLOC_OBJ_BRIDGE; above = above->parent) {
    const auto& below = above->attr->bridge.downstream.pci;
    slot.buses.insert(slot.buses.begin(), pci_address(below.domain, below.secondary_bus));
  }
  return slot;
}

std::string info_of(hwloc_obj_t object, const std::string& name) {
  const char* value = hwloc_obj_get_info_by_name(object, name.c_str());
  return value == nullptr ? "" : value;
}

// hwloc hangs a child on a GPU for each library that reports it.
std::string info_below(hwloc_obj_t device, const std::string& name) {
  for (hwloc_obj_t child = device->io_first_child; child != nullptr; child = child->next_sibling) {
    if (std::string value = info_of(child, name); !value.empty()) {
      return value;
    }
  }
  return "";
}

// hwloc records bandwidth: 20,000 MB/s for each link of the first generation, and then 25,000.
unsigned links_for(hwloc_uint64_t bandwidth) {
  constexpr hwloc_uint64_t most_links = 256;
  const hwloc_uint64_t each = bandwidth % 25'000 == 0 ? 25'000 : 20'000;
  return static_cast<unsigned>(std::min(bandwidth / each, most_links));
}

// The matrix lists GPUs by their children, and switches as themselves.
void add_links(const hwloc_distances_s& matrix, const hwloc_obj* device, Gpu& gpu) {
  const hwloc_obj_t* const objects = matrix.objs;
  const auto* own = std::ranges::find(objects, objects + matrix.nbobjs, device, &hwloc_obj::parent);
  const auto row = static_cast<std::size_t>(own - objects);
  for (std::size_t column = 0; row < matrix.nbobjs && column < matrix.nbobjs; ++column) {
    const hwloc_obj* far_end = objects[column];
    const unsigned links = links_for(matrix.values[row * matrix.nbobjs + column]);
    if (far_end->type == HWLOC_OBJ_PCI_DEVICE) {
      gpu.links_to_switches += links;
    } else if (column != row && far_end->type == HWLOC_OBJ_OS_DEVICE && is_gpu(far_end->parent)) {
      gpu.links_to_gpus.insert(gpu.links_to_gpus.end(), links, address_of_device(far_end->parent));
    }
  }
}

Gpu gpu_at(const Machine& machine, hwloc_obj_t device) {
  Gpu gpu{.slot = slot_of(machine, device),
          .uuid = info_below(device, "NVIDIAUUID"),
          .model = base::format("{:04x}", device->attr->pcidev.device_id)};
  if (std::string model = info_below(device, "GPUModel"); !model.empty()) {
    gpu.model = std::move(model);
  }
  unsigned count = 1;
  hwloc_distances_s* found = nullptr;
  hwloc_distances_get_by_name(machine.native(), "NVLinkBandwidth", &count, &found, 0);
  const auto release = [&](hwloc_distances_s* matrix) {
    hwloc_distances_release(machine.native(), matrix);
  };
  if (const std::unique_ptr<hwloc_distances_s, decltype(release)> matrix{found, release}; matrix) {
    add_links(*matrix, device, gpu);
  }
  return gpu;
}

// Only RDMA NICs have such ports, and only InfiniBand gives them a local identifier.
void add_ports(const Machine& machine, hwloc_obj_t hca, std::vector<Nic>& nics) {
  const float gigabytes = hca->parent->attr->pcidev.linkspeed;
  const bool speed_is_known = gigabytes > 0 && gigabytes < 1e6F;
  for (int port = 1;; ++port) {
    const std::string state = info_of(hca, base::format("Port{}State", port));
    if (state.empty()) {
      return;
    }
    const std::string identifier = info_of(hca, base::format("Port{}LID", port));
    if (state == port_is_active) {
      nics.push_back({.slot = slot_of(machine, hca->parent),
                      .name = base::format("{}:{}", hca->name, port),
                      .is_infiniband = !identifier.empty() && identifier != "0x0",
                      .pci_megabytes_per_second =
                          speed_is_known ? static_cast<unsigned>(gigabytes * 1000) : 0});
    }
  }
}

}  // namespace

Devices devices_in(const Machine& machine) {
  Devices devices;
  for (hwloc_obj_t device : pci_devices(machine)) {
    if (is_gpu(device)) {
      devices.gpus.push_back(gpu_at(machine, device));
    }
    for (hwloc_obj_t hca = device->io_first_child; hca != nullptr; hca = hca->next_sibling) {
      if (hca->name != nullptr) {
        add_ports(machine, hca, devices.nics);
      }
    }
  }
  return devices;
}

std::optional<std::vector<Gpu>> locate_gpus(const Machine& machine, std::vector<Gpu> gpus) {
  const std::vector<hwloc_obj_t> devices = pci_devices(machine);
  for (Gpu& gpu : gpus) {
    const auto device = std::ranges::find(devices, gpu.slot.address, address_of_device);
    if (device == devices.end()) {
      return std::nullopt;
    }
    gpu.slot = slot_of(machine, *device);
  }
  std::ranges::sort(gpus, {}, [](const Gpu& gpu) { return gpu.slot.address; });
  return gpus;
}

}  // namespace weft::topo
