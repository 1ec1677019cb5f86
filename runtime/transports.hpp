// The transports of one engine, and the choice among them for each peer.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/async/scheduler.hpp"
#include "base/config/settings.hpp"
#include "base/immovable.hpp"
#include "base/os/descriptor_server.hpp"
#include "boot/job.hpp"
#include "btl/device_ipc.hpp"
#include "btl_cuda_ipc/cuda_ipc_transport.hpp"
#include "btl_self/self_transport.hpp"
#include "btl_shm/shm_transport.hpp"
#include "btl_ucx/ucx_transport.hpp"
#include "pml/progress/progress.hpp"
#include "runtime/connected_jobs.hpp"
#include "runtime/locality.hpp"
#include "runtime/watchdog_setup.hpp"

namespace weft::runtime {

class Transports : base::Immovable {
 public:
  struct Dependencies {
    const base::Settings& settings;
    boot::Job& job;
    Locality& locality;
    WatchdogSetup& watchdog_setup;
    base::Scheduler& scheduler;
    btl::Dispatcher& dispatcher;
    base::DescriptorServer& descriptors;
    ConnectedJobs& connected_jobs;
    bool has_gpus;
  };

  // Publishes their cards.
  Transports(const Dependencies& dependencies, bool with_ucx);

  // For a job that has started without.
  void open_ucx();

  // Both give back what was kept for the processes of other jobs: for those that have ended, and
  // for one that has parted from us and may end.
  void recycle_rings();
  void forget_memory_of(boot::Peer peer);

  btl::Route route_to(boot::Peer peer);
  profile::Path path_from(boot::Peer peer);  // That of its packets.
  std::vector<btl::Transport*> polled();

  // What route_to() chooses, and why, in words for people.
  struct Explanation {
    std::string path;
    std::string reason;
  };
  Explanation explain_route_to(boot::Peer peer);

  // Null if the job does without.
  btl_ucx::UcxTransport* ucx() { return ucx_.get(); }

  // Null when the node's ranks talk through UCX.
  btl::DeviceIpc* device_ipc() { return cuda_ipc_ ? &*cuda_ipc_ : nullptr; }

  // Null unless this process may read and write that one's memory with system calls.
  base::CmaPeer* memory_of(boot::Peer peer) {
    return shm_ && job_.shares_memory_with(peer) ? shm_->memory_of(peer) : nullptr;
  }

  // Null without UCX, and where WEFT_RMA_UCX has windows use messages.
  btl::Rdma* rdma() { return ucx_ ? ucx_->rdma() : nullptr; }

  // Makes progress until no rank needs any other, and disconnects. Collective.
  void close(pml::Progress& progress);

 private:
  Dependencies dependencies_;
  boot::Job& job_;
  btl_self::SelfTransport self_;
  std::optional<btl_shm::ShmTransport> shm_;
  std::optional<btl_cuda_ipc::CudaIpcTransport> cuda_ipc_;
  std::unique_ptr<btl_ucx::UcxTransport> ucx_;
};

}  // namespace weft::runtime
