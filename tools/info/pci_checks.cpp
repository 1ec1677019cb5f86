// Whether PCI Express carries the devices' traffic directly, and at full speed.
#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "tools/info/checks.hpp"
#include "topo/pci_files.hpp"
#include "topo/system_files.hpp"

namespace weft::info {
namespace {

using topo::PciFolder;

struct PciDevice {
  std::string name;
  std::optional<PciFolder> folder;  // Empty if /sys does not show it.
  bool is_gpu = false;
};

// An RDMA NIC that is only software has no place on the bus.
std::vector<PciDevice> pci_devices_of(const Node& node) {
  std::vector<PciDevice> devices;
  for (const NvmlGpu& nvml_gpu : node.nvml_gpus.list()) {
    const std::string address = topo::pci_address_text(nvml_gpu.gpu.slot.address);
    devices.push_back({nvml_gpu.name, PciFolder::at(node.root, address), true});
  }
  std::set<std::string> seen;
  for (const topo::RdmaPort& port : node.ports.value_or(std::vector<topo::RdmaPort>{})) {
    const auto folder =
        PciFolder::behind(node.root + "/sys/class/infiniband/" + port.hca + "/device");
    if (folder && port.is_active() && seen.insert(port.hca).second) {
      devices.push_back({port.hca, folder});
    }
  }
  return devices;
}

bool is_virtual_machine(const Node& node) {
  return topo::read_file(node.root + "/proc/cpuinfo").value_or("").find(" hypervisor") !=
         std::string::npos;
}

// ACS and the IOMMU harm only traffic from one device to another. This says why they cannot be
// judged, or need not be.
std::optional<Findings> without_peer_traffic(const Node& node,
                                             const std::vector<PciDevice>& devices) {
  if (node.nvml_gpus.list().empty()) {
    return Findings::unchecked(why_no_nvml_gpus(node));
  }
  if (devices.size() == 1) {
    return node.ports ? Findings::ok("of no effect with one GPU and no active RDMA port")
                      : Findings::unchecked(rdma_is_hidden);
  }
  if (is_virtual_machine(node)) {
    return Findings::unchecked("a virtual machine does not see its host's settings");
  }
  return std::nullopt;
}

std::string not_in_sysfs(const PciDevice& device) {
  return device.name + " is not in /sys/bus/pci";
}

// The ports at which a device's traffic could turn towards another device without reaching the
// CPU. The topmost bridge is the CPU's own.
std::vector<PciFolder> turning_points_of(const PciDevice& device,
                                         const std::vector<PciDevice>& devices) {
  std::vector<PciFolder> ports;
  const std::vector<PciFolder> own = device.folder->bridges();
  for (const PciDevice& other : devices) {
    const std::vector<PciFolder> theirs = other.folder.value_or(PciFolder{}).bridges();
    const auto fork = std::ranges::mismatch(own, theirs).in1;
    if (fork != own.begin() && (device.is_gpu || other.is_gpu)) {
      ports.insert(ports.end(), fork, own.end());
    }
  }
  return ports;
}

constexpr std::string_view slow_link_effect = "Copies over this link are slower in proportion.";
constexpr std::string_view slow_link_remedy =
    "Reseat the NIC and its riser, and check the slot and its settings in the firmware.";

// NVML knows the real link even in a virtual machine, and what the slot allows.
void add_gpu_link_findings(const NvmlGpus& nvml_gpus, const NvmlGpu& nvml_gpu, Findings& findings) {
  const auto width = nvml_gpus.read<unsigned>("nvmlDeviceGetCurrPcieLinkWidth", nvml_gpu);
  const auto full_width = nvml_gpus.read<unsigned>("nvmlDeviceGetMaxPcieLinkWidth", nvml_gpu);
  const auto generation = nvml_gpus.read<unsigned>("nvmlDeviceGetCurrPcieLinkGeneration", nvml_gpu);
  const auto best_generation =
      nvml_gpus.read<unsigned>("nvmlDeviceGetMaxPcieLinkGeneration", nvml_gpu);
  for (const NvmlValue<unsigned>& reading : {width, full_width, generation, best_generation}) {
    if (!reading) {
      findings.add_unchecked(nvml_failure_text(nvml_gpu, "link", reading.result));
      return;
    }
  }
  if (width.value < full_width.value) {
    findings.add_problem(
        base::format("{} runs at x{} and can do x{}", nvml_gpu.name, width.value, full_width.value),
        slow_link_effect, slow_link_remedy);
  }
  if (generation.value >= best_generation.value) {
    return;
  }
  const std::string shortfall =
      base::format("{} runs at generation {} and can do {}", nvml_gpu.name, generation.value,
                   best_generation.value);
  const auto state = nvml_gpus.read<int>("nvmlDeviceGetPerformanceState", nvml_gpu);
  if (state && state.value <= topo::nvml::slowest_working_state) {
    findings.add_problem(shortfall, slow_link_effect, slow_link_remedy);
  } else {
    findings.add_unchecked(shortfall + ", as an idle GPU may; look again under load");
  }
}

void add_link_findings(const std::string& name, topo::PciLink current, topo::PciLink best,
                       Findings& findings) {
  if (current.width < best.width || current.gigatransfers < best.gigatransfers) {
    findings.add_problem(
        base::format("{} runs at x{} and {} GT/s, and can do x{} and {} GT/s", name, current.width,
                     current.gigatransfers, best.width, best.gigatransfers),
        slow_link_effect, slow_link_remedy);
  }
}

// Bridges alternate from the top: a port, and then the switch that is plugged into it.
void add_switch_link_findings(const PciFolder& device, Findings& findings) {
  const std::vector<PciFolder> bridges = device.bridges();
  for (std::size_t index = 1; index < bridges.size(); index += 2) {
    const auto current = bridges[index].current_link();
    const auto own = bridges[index].best_link();
    const auto slot = bridges[index - 1].best_link();
    if (current && own && slot) {
      add_link_findings(
          "the switch at " + bridges[index].address(), *current,
          {std::min(own->width, slot->width), std::min(own->gigatransfers, slot->gigatransfers)},
          findings);
    }
  }
}

}  // namespace

Findings check_acs(const Node& node) {
  const std::vector<PciDevice> devices = pci_devices_of(node);
  if (const std::optional<Findings> early = without_peer_traffic(node, devices)) {
    return *early;
  }
  Findings findings;
  std::set<std::string> redirecting;
  for (const PciDevice& device : devices) {
    if (!device.folder) {
      findings.add_unchecked(not_in_sysfs(device));
      continue;
    }
    for (const PciFolder& port : turning_points_of(device, devices)) {
      const std::optional<bool> redirects = topo::acs_redirects(port.configuration());
      if (!redirects) {
        findings.add_unchecked(
            "Linux shows the switches' settings only to root; ask for `lspci -vvv | grep ACSCtl`");
      } else if (*redirects) {
        redirecting.insert(port.address());
      }
    }
  }
  if (!redirecting.empty()) {
    findings.add_problem(
        "it redirects traffic at " + joined({redirecting.begin(), redirecting.end()}),
        "Data between GPUs and NICs detours through the processor, and is slower.",
        "Turn ACS off in the firmware, or run `setpci -s PORT ECAP_ACS+6.w=0` "
        "for each port.");
  }
  return findings.or_ok("no switch between the devices redirects their traffic");
}

Findings check_iommu(const Node& node) {
  const std::vector<PciDevice> devices = pci_devices_of(node);
  if (const std::optional<Findings> early = without_peer_traffic(node, devices)) {
    return *early;
  }
  Findings findings;
  std::vector<std::string> translated;
  for (const PciDevice& device : devices) {
    if (!device.folder) {
      findings.add_unchecked(not_in_sysfs(device));
    } else if (const std::optional<std::string> mode = device.folder->iommu_mode(); !mode) {
      findings.add_unchecked("/sys does not give the mode for " + device.name);
    } else if (mode->starts_with("DMA")) {
      translated.push_back(device.name);
    }
  }
  if (!translated.empty()) {
    findings.add_problem("it translates the addresses of " + joined(translated),
                         "Transfers between devices over PCIe are slow, or fail.",
                         "On x86, boot with iommu=pt or with the IOMMU off.");
  }
  return findings.or_ok("it is off, or passes the devices' traffic through");
}

Findings check_pcie_links(const Node& node) {
  Findings findings;
  if (node.nvml_gpus.list().empty() && has_gpu(node).value_or(true)) {
    findings.add_unchecked(why_no_nvml_gpus(node));
  }
  if (!node.ports) {
    findings.add_unchecked(rdma_is_hidden);
  }
  for (const NvmlGpu& nvml_gpu : node.nvml_gpus.list()) {
    add_gpu_link_findings(node.nvml_gpus, nvml_gpu, findings);
  }
  const std::vector<PciDevice> devices = pci_devices_of(node);
  for (const PciDevice& device : devices) {
    // A virtual machine's switches have made-up speeds.
    if (device.folder && !is_virtual_machine(node)) {
      add_switch_link_findings(*device.folder, findings);
    }
    if (device.is_gpu) {
      continue;
    }
    const auto current = device.folder->current_link();
    const auto best = device.folder->best_link();
    if (current && best) {
      add_link_findings(device.name, *current, *best, findings);
    } else {
      findings.add_unchecked("/sys does not give the link of " + device.name);
    }
  }
  return findings.or_ok(devices.empty()
                            ? "there is no GPU or RDMA card to look at"
                            : counted(devices.size(), "device") + " at full width and speed");
}

}  // namespace weft::info
