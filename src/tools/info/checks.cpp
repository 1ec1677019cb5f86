#include "tools/info/checks.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "topo/pci_files.hpp"
#include "topo/system_files.hpp"

namespace weft::info {
namespace {

enum class Concerns { any_node, gpus };

struct Check {
  std::string_view name;
  Concerns concerns;
  Findings (*run)(const Node&);
};

// clang-format off
constexpr auto checks = std::to_array<Check>({
    {"driver",              Concerns::gpus,     check_driver},
    {"peer access",         Concerns::gpus,     check_peer_access},
    {"MPS",                 Concerns::gpus,     check_mps},
    {"GPUDirect RDMA",      Concerns::gpus,     check_gpudirect},
    {"UCX with CUDA",       Concerns::gpus,     check_ucx_cuda},
    {"PCIe ACS",            Concerns::gpus,     check_acs},
    {"IOMMU",               Concerns::gpus,     check_iommu},
    {"PCIe links",          Concerns::any_node, check_pcie_links},
    {"NVLink",              Concerns::gpus,     check_nvlink},
    {"fabric manager",      Concerns::gpus,     check_fabric_manager},
    {"ECC",                 Concerns::gpus,     check_ecc},
    {"XID errors",          Concerns::gpus,     check_xid},
    {"NIC ports",           Concerns::any_node, check_nic_ports},
    {"locked memory",       Concerns::any_node, check_locked_memory},
    {"shared memory",       Concerns::any_node, check_shared_memory},
    {"cross-memory attach", Concerns::any_node, check_cross_memory_attach},
});
// clang-format on

Findings run_check(const Check& check, const Node& node, std::optional<bool> gpu) {
  if (check.concerns == Concerns::gpus && !gpu) {
    return Findings::unchecked("no driver shows a GPU, and /sys/bus/pci cannot be read");
  }
  if (check.concerns == Concerns::gpus && !*gpu) {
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
  if (!node.cards.list().empty() || !node.cards.silent().empty() || !node.cuda.devices().empty() ||
      topo::is_present(node.root + "/dev/nvidiactl")) {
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

std::string why_no_cards(const Node& node) {
  const topo::Nvml& nvml = node.cards.nvml();
  return nvml.has_started() ? "NVML shows no GPU that this process may use"
                            : "NVML does not start: " + topo::nvml_result_text(nvml.start_result());
}

}  // namespace weft::info
