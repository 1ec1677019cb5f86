// The doctor's checks of one node. None needs root, and none changes anything.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "btl_ucx/ucx_transport.hpp"
#include "tools/info/cuda.hpp"
#include "tools/info/findings.hpp"
#include "tools/info/nvml_gpus.hpp"
#include "topo/rdma.hpp"

namespace weft::info {

// The UCX that a job would load, or the reason why there is none.
struct UcxTrial {
  static UcxTrial run(const base::Settings& settings);

  std::optional<btl_ucx::Installation> installation;
  std::string failure;
};

// Whether a child process can read this one's memory. It forks, so run it before any thread starts.
struct AttachTrial {
  static AttachTrial run();

  bool has_run = false;
  int error = 0;  // The errno of the read, or of what kept it from being tried.
};

// A rank of the doctor's own job that is on this node.
struct LocalRank {
  int rank = 0;
  std::optional<CudaDevice> gpu;
};

struct Node {
  std::string root;  // In front of /sys, /proc and /dev.
  const Cuda& cuda;
  AttachTrial attach;
  UcxTrial ucx;
  std::vector<LocalRank> ranks;  // Empty without a launcher.
  NvmlGpus nvml_gpus;
  std::optional<std::vector<topo::RdmaPort>> ports = topo::rdma_ports(root);

  bool has_rdma() const { return ports && !ports->empty(); }
};

struct CheckResult {
  std::string_view check;
  Findings findings;
};

std::vector<CheckResult> examine(const Node& node);

// Nothing if neither the driver nor /sys will say.
std::optional<bool> has_gpu(const Node& node);

// The reasons that several checks give.
inline constexpr const char* rdma_is_hidden = "/sys/class/infiniband cannot be read";
std::string why_no_nvml_gpus(const Node& node);

// gpu_checks.cpp
Findings check_driver(const Node& node);
Findings check_peer_access(const Node& node);
Findings check_mps(const Node& node);

// health_checks.cpp
Findings check_nvlink(const Node& node);
Findings check_fabric_manager(const Node& node);
Findings check_ecc(const Node& node);
Findings check_xid(const Node& node);

// pci_checks.cpp
Findings check_acs(const Node& node);
Findings check_iommu(const Node& node);
Findings check_pcie_links(const Node& node);

// network_checks.cpp
Findings check_gpudirect(const Node& node);
Findings check_ucx_cuda(const Node& node);
Findings check_nic_ports(const Node& node);
Findings check_locked_memory(const Node& node);

// host_checks.cpp
Findings check_shared_memory(const Node& node);
Findings check_cross_memory_attach(const Node& node);

}  // namespace weft::info
