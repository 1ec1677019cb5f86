// Whether messages to other nodes can go by RDMA, and straight from a GPU.
#include <algorithm>

#include "base/error.hpp"
#include "base/slow_path.hpp"
#include "tools/info/checks.hpp"
#include "topo/system_files.hpp"

namespace weft::info {
namespace {

constexpr std::string_view through_the_host = "GPU messages to other nodes go through host memory.";
constexpr std::string_view by_tcp = "Messages to other nodes go over TCP.";

// For a check that concerns only nodes with RDMA.
Findings without_rdma(const Node& node) {
  return node.ports ? Findings::ok("not needed without an RDMA card")
                    : Findings::unchecked(rdma_is_hidden);
}

void add_port_findings(const topo::RdmaPort& port, bool any_is_active, Findings& findings) {
  if (port.state.empty()) {
    findings.add_unchecked("/sys does not give the state of " + port.name);
  } else if (port.state == "INIT" || port.state == "ARMED") {
    findings.add_problem(port.name + " has a link but no address", "The port carries nothing.",
                         "Start a subnet manager, such as opensm, on the fabric.");
  } else if (!port.is_active() && !(any_is_active && port.physical_state == "Disabled")) {
    findings.add_problem(base::format("{} is {} ({})", port.name, port.state, port.physical_state),
                         any_is_active ? "Its GPUs share a port that is further away." : by_tcp,
                         "Check its cable and its switch, if it is meant to be in use.");
  }
}

// The soft limit, as a number of bytes or "unlimited".
std::optional<std::string> locked_memory_limit(const std::string& root) {
  return topo::read_labelled(root + "/proc/self/limits", "Max locked memory");
}

}  // namespace

UcxTrial UcxTrial::run(const base::Settings& settings) {
  try {
    return {.installation = btl_ucx::inspect_installation(settings)};
  } catch (const base::Error& error) {
    return {.failure = error.what()};
  }
}

Findings check_gpudirect(const Node& node) {
  if (!node.has_rdma()) {
    return without_rdma(node);
  }
  const std::vector<CudaDevice>& gpus = node.cuda.devices();
  const bool has_dma_buf = !gpus.empty() && std::ranges::all_of(gpus, &CudaDevice::has_dma_buf);
  const std::string version = node.ucx.installation ? node.ucx.installation->version : "";
  if (const std::string_view path_info = topo::gpudirect_by(has_dma_buf, version, node.root);
      !path_info.empty()) {
    return Findings::ok(base::format("by {}", path_info));
  }
  if (!topo::names_in(node.root + "/sys/module")) {
    return Findings::unchecked("/sys/module cannot be read");
  }
  if (gpus.empty() || (has_dma_buf && !node.ucx.installation)) {
    return Findings::unchecked("nvidia_peermem is not loaded, and dma-buf cannot be tried: " +
                               (gpus.empty() ? node.cuda.failure() : node.ucx.failure));
  }
  return Findings::problem(
      base::format("nvidia_peermem is not loaded, and {} does not support dma-buf",
                   has_dma_buf ? "UCX " + version : "the driver"),
      through_the_host, base::remedy_for(base::SlowPath::no_gpudirect));
}

Findings check_ucx_cuda(const Node& node) {
  const std::optional<btl_ucx::Installation>& ucx = node.ucx.installation;
  if (!ucx) {
    return Findings::unchecked(node.ucx.failure);
  }
  if (ucx->supports_cuda) {
    return Findings::ok(base::format("UCX {} takes device memory", ucx->version));
  }
  // Even a UCX that has the support shows it only beside a GPU.
  if (node.cuda.devices().empty()) {
    return Findings::unchecked(node.cuda.failure());
  }
  return Findings::problem(base::format("UCX {} has no CUDA support here", ucx->version),
                           base::format("{} Jobs on one node lose nothing.", through_the_host),
                           base::remedy_for(base::SlowPath::ucx_without_cuda));
}

Findings check_nic_ports(const Node& node) {
  if (!node.has_rdma()) {
    return node.ports ? Findings::ok("there is no RDMA card, so other nodes are reached by TCP")
                      : Findings::unchecked(rdma_is_hidden);
  }
  std::vector<std::string> active;
  for (const topo::RdmaPort& port : *node.ports) {
    if (port.is_active()) {
      active.push_back(port.rate.empty() ? port.name : port.name + " at " + port.rate);
    }
  }
  Findings findings;
  for (const topo::RdmaPort& port : *node.ports) {
    add_port_findings(port, !active.empty(), findings);
  }
  if (!active.empty() && node.ucx.installation &&
      btl_ucx::rdma_ports_among(node.ucx.installation->resources).empty()) {
    findings.add_problem("UCX uses none of the active ports", by_tcp,
                         base::remedy_for(base::SlowPath::tcp_despite_rdma));
  }
  return findings.or_ok("active: " + joined(active));
}

Findings check_locked_memory(const Node& node) {
  const std::optional<std::string> limit = locked_memory_limit(node.root);
  if (limit == "unlimited") {
    return Findings::ok("unlimited");
  }
  if (!node.has_rdma()) {
    return node.ports ? Findings::ok("its limit binds only RDMA cards, and there is none")
                      : Findings::unchecked(rdma_is_hidden);
  }
  if (!limit) {
    return Findings::unchecked("/proc/self/limits cannot be read");
  }
  return Findings::problem(
      base::format("the limit is {} bytes", *limit),
      "UCX cannot register more than that with a card, and then the job fails.",
      "Set memlock to unlimited in limits.conf, in slurmd's LimitMEMLOCK, or with Docker's "
      "--ulimit.");
}

}  // namespace weft::info
