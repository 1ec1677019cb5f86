#include "tools/info/checks.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "topo/pci_files.hpp"
#include "topo/system_files.hpp"

namespace weft::info {
namespace {

enum class AppliesTo { any_node, gpus };

struct Check {
  std::string_view name;
  AppliesTo applies_to;
  Findings (*run)(const Node&);
};

// clang-format off
constexpr auto checks = std::to_array<Check>({
    {"driver",              AppliesTo::gpus,     check_driver},
    {"peer access",         AppliesTo::gpus,     check_peer_access},
    {"MPS",                 AppliesTo::gpus,     check_mps},
    {"GPUDirect RDMA",      AppliesTo::gpus,     check_gpudirect},
    {"UCX with CUDA",       AppliesTo::gpus,     check_ucx_cuda},
    {"PCIe ACS",            AppliesTo::gpus,     check_acs},
    {"IOMMU",               AppliesTo::gpus,     check_iommu},
    {"PCIe links",          AppliesTo::any_node, check_pcie_links},
    {"NVLink",              AppliesTo::gpus,     check_nvlink},
    {"fabric manager",      AppliesTo::gpus,     check_fabric_manager},
    {"ECC",                 AppliesTo::gpus,     check_ecc},
    {"XID errors",          AppliesTo::gpus,     check_xid},
    {"NIC ports",           AppliesTo::any_node, check_nic_ports},
    {"locked memory",       AppliesTo::any_node, check_locked_memory},
    {"shared memory",       AppliesTo::any_node, check_shared_memory},
    {"cross-memory attach", AppliesTo::any_node, check_cross_memory_attach},
});
// clang-format on

Findings run_check(const Check& check, const Node& node, std::optional<bool> gpu) {
  if (check.applies_to == AppliesTo::gpus && !gpu) {
    return Findings::unchecked("no driver shows a GPU, and /sys/bus/pci cannot be read");
  }
  if (check.applies_to == AppliesTo::gpus && !*gpu) {
    return Findings::ok("not needed without an NVIDIA GPU");
  }
  try {
    return check.run(node);
  } catch (...) {
    return Findings::unchecked(base::current_error().what());
  }
}

}  // namespace

std::optional<bool> has_gpu(const Node& node) {
  if (!node.nvml_gpus.list().empty() || !node.nvml_gpus.unresponsive().empty() ||
      !node.cuda.devices().empty() || topo::is_present(node.root + "/dev/nvidiactl")) {
    return true;
  }
  const auto addresses = topo::pci_addresses(node.root);
  if (!addresses) {
    return std::nullopt;
  }
  return std::ranges::any_of(*addresses, [&](const std::string& address) {
    const auto folder = topo::PciFolder::at(node.root, address);
    return folder && folder->is_nvidia_gpu();
  });
}

std::vector<CheckResult> examine(const Node& node) {
  const std::optional<bool> gpu = has_gpu(node);
  std::vector<CheckResult> results;
  results.reserve(checks.size());
  for (const Check& check : checks) {
    results.push_back({check.name, run_check(check, node, gpu)});
  }
  return results;
}

std::string why_no_nvml_gpus(const Node& node) {
  const topo::Nvml& nvml = node.nvml_gpus.nvml();
  return nvml.has_started() ? "NVML shows no GPU that this process may use"
                            : "NVML does not start: " + topo::nvml_result_text(nvml.start_result());
}

}  // namespace weft::info
