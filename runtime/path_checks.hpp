// Announces the slow paths that no transport can see by itself: those that show only beside what
// the node could have offered. Each review runs when traffic first meets its subject.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/config/settings.hpp"
#include "base/immovable.hpp"
#include "base/os/descriptor.hpp"
#include "boot/job.hpp"
#include "topo/devices.hpp"

namespace weft::btl_ucx {
class UcxTransport;
}

namespace weft::gpu {
class Context;
}

namespace weft::runtime {

class PathChecks : base::Immovable {
 public:
  // `ucx` is null if the job does without.
  PathChecks(const base::Settings& settings, boot::Job& job, btl_ucx::UcxTransport* ucx);

  // For a UCX that is opened later.
  void attach(btl_ucx::UcxTransport& ucx);

  // For a peer to which a route has just been chosen.
  void check_route(boot::Peer peer);

  // For a context in which the program has passed its first buffer.
  void check_gpu(const gpu::Context& context);

 private:
  void check_sharing(const gpu::Context& context);
  void check_cores(const topo::Gpu& gpu) const;
  void check_direct_send(boot::Peer peer, const gpu::Context& context);
  void check_ports(const topo::Gpu& gpu, const std::vector<std::string>& ports);

  const topo::Devices& devices();
  const topo::Gpu* gpu_of(const gpu::Context& context);

  const base::Settings& settings_;
  boot::Job& job_;
  btl_ucx::UcxTransport* ucx_ = nullptr;

  std::optional<topo::Devices> devices_;
  std::optional<std::vector<std::string>> active_ports_;
  bool has_checked_gpu_ = false;
  std::optional<base::Descriptor> gpu_claim_;
  std::set<std::pair<const gpu::Context*, boot::Peer>> direct_sends_;
};

}  // namespace weft::runtime
