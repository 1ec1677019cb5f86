// Whether programs can use the GPUs, and use them together.
#include <algorithm>
#include <array>
#include <map>

#include "base/slow_path.hpp"
#include "base/text.hpp"
#include "tools/info/checks.hpp"

namespace weft::info {
namespace {

constexpr std::string_view no_gpu_programs = "Programs cannot use the GPUs.";
constexpr int oldest_cuda_version = 12000;

std::string cuda_version_text(int version) {
  return base::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string_view remedy_for_start(const Node& node) {
  using enum gpu::cu::Result;
  const topo::nvml::Result nvml = node.nvml_gpus.nvml().start_result();
  if (nvml == topo::nvml::driver_not_loaded) {
    return "Install NVIDIA's driver and run `modprobe nvidia`; give a container the GPUs.";
  }
  if (nvml == topo::nvml::version_mismatch) {
    return "Reboot, so that the kernel module matches the upgraded libraries.";
  }
  if (node.cuda.start_result() == system_not_ready) {
    return "Start nvidia-fabricmanager, in the driver's version.";
  }
  if (node.cuda.start_result() == no_device) {
    return "Check CUDA_VISIBLE_DEVICES, and that the job was granted a GPU.";
  }
  return "See what `nvidia-smi` says, and check the permissions of /dev/nvidia*.";
}

void add_cuda_findings(const Node& node, Findings& findings) {
  const std::string& failure = node.cuda.failure();
  switch (node.cuda.state()) {
    case Cuda::State::not_built:
      findings.add_problem(failure,
                           "A device buffer is taken for host memory, and the rank crashes.",
                           "Build Weft again where nvcc is installed.");
      break;
    case Cuda::State::turned_off:
      findings.add_unchecked(failure);
      break;
    case Cuda::State::no_library:
      findings.add_problem(failure, no_gpu_programs,
                           "Install NVIDIA's driver, or give the container its libraries.");
      break;
    case Cuda::State::cannot_start:
      findings.add_problem(failure, no_gpu_programs, remedy_for_start(node));
      break;
    case Cuda::State::cannot_use_gpu:
      findings.add_problem(failure, "Messages from device memory fail.",
                           "Check that the GPU is free and has memory left, and that the driver is "
                           "as new as the CUDA that built Weft.");
      break;
    case Cuda::State::working:
      break;
  }
}

std::string driver_version(const topo::Nvml& nvml) {
  std::array<char, topo::nvml::longest_text + 1> letters{};
  const auto result =
      nvml.call("nvmlSystemGetDriverVersion", letters.data(), topo::nvml::longest_text);
  return result == topo::nvml::success ? letters.data() : "unknown";
}

}  // namespace

Findings check_driver(const Node& node) {
  Findings findings;
  add_cuda_findings(node, findings);
  const int version = node.cuda.version();
  if (version != 0 && version < oldest_cuda_version) {
    findings.add_problem("the driver is for CUDA " + cuda_version_text(version),
                         "Messages from device memory fail.", "Install driver 525 or later.");
  }
  if (!node.cuda.kernel_failure().empty()) {
    findings.add_problem("loading Weft's kernels fails with " + node.cuda.kernel_failure(),
                         "Reductions and datatypes go through the host, and streams are refused.",
                         base::remedy_for(base::SlowPath::no_kernels));
  }
  for (const std::string& reason : node.nvml_gpus.unresponsive()) {
    findings.add_problem(reason, "A job that is given this GPU fails.",
                         "Reset the GPU or reboot, and look for an XID error.");
  }
  if (node.cuda.state() == Cuda::State::working && !node.nvml_gpus.nvml().has_started()) {
    findings.add_problem(why_no_nvml_gpus(node), "Ranks are not placed near their GPUs and NICs.",
                         "Install the libnvidia-ml.so.1 of the running driver.");
  }
  return findings.or_ok(base::format("version {}, for CUDA {}, shows {} and loads Weft's kernels",
                                     driver_version(node.nvml_gpus.nvml()),
                                     cuda_version_text(version),
                                     counted(node.cuda.devices().size(), "GPU")));
}

Findings check_peer_access(const Node& node) {
  const std::vector<CudaDevice>& devices = node.cuda.devices();
  if (devices.empty()) {
    return Findings::unchecked(node.cuda.failure());
  }
  if (devices.size() == 1 && node.nvml_gpus.list().size() > 1) {
    return Findings::unchecked(
        base::format("CUDA shows this process only one of {} GPUs", node.nvml_gpus.list().size()));
  }
  if (devices.size() == 1) {
    return Findings::ok("not needed with one GPU");
  }
  std::vector<std::string> pairs_without_access;
  for (std::size_t one = 0; one < devices.size(); ++one) {
    for (std::size_t other = one + 1; other < devices.size(); ++other) {
      if (!node.cuda.are_peers(devices[one], devices[other]) ||
          !node.cuda.are_peers(devices[other], devices[one])) {
        pairs_without_access.push_back(base::format("{}-{}", one, other));
      }
    }
  }
  if (pairs_without_access.empty()) {
    return Findings::ok(base::format("all {} GPUs reach each other", devices.size()));
  }
  return Findings::problem(
      "these pairs of CUDA devices have none: " + joined(pairs_without_access),
      "Their messages go through host memory.",
      "Put ranks that exchange much data on GPUs that are peers. If these should be, see the "
      "NVLink, ACS and IOMMU checks.");
}

Findings check_mps(const Node& node) {
  if (node.cuda.own() == nullptr) {
    return Findings::unchecked(node.cuda.failure());
  }
  if (node.ranks.empty()) {
    return node.cuda.own()->mps == Mps::on
               ? Findings::ok("it is running")
               : Findings::unchecked(
                     "it matters only if ranks share a GPU; start the doctor as you start the job");
  }
  std::map<gpu::cu::Uuid, std::vector<const LocalRank*>> users;
  Findings findings;
  for (const LocalRank& rank : node.ranks) {
    if (rank.gpu) {
      users[rank.gpu->uuid].push_back(&rank);
    } else {
      findings.add_unchecked(base::format("rank {} cannot use a GPU", rank.rank));
    }
  }
  bool is_shared = false;
  for (const auto& [uuid, ranks] : users) {
    if (ranks.size() == 1) {
      continue;
    }
    is_shared = true;
    const auto any_is = [&sharers = ranks](Mps state) {
      return std::ranges::any_of(
          sharers, [state](const LocalRank* rank) { return rank->gpu->mps == state; });
    };
    if (any_is(Mps::unknown)) {
      findings.add_unchecked(
          "ranks share a GPU, and the driver is too old to say if MPS is running");
    } else if (any_is(Mps::off)) {
      findings.add_problem(
          base::format("{} ranks share {} without it", ranks.size(), topo::gpu_uuid_text(uuid)),
          "They are time-sliced on the GPU, and each change of turn costs about 140 us.",
          "Run `nvidia-cuda-mps-control -d` before the job, or give each rank a GPU.");
    }
  }
  return findings.or_ok(is_shared ? "the ranks that share a GPU do so under MPS"
                                  : "not needed, since each rank has a GPU to itself");
}

}  // namespace weft::info
