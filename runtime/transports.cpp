#include "runtime/transports.hpp"

#include <cstdio>
#include <thread>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/pmix/lost_rank.hpp"
#include "runtime/common_settings.hpp"

namespace weft::runtime {
namespace {

btl_ucx::OnPeerLost end_the_job(boot::Job& job, ConnectedJobs& connected_jobs) {
  return [&job, &connected_jobs](boot::Peer peer, const base::Error& error) {
    if (connected_jobs.accept_loss_of(peer)) {
      return;
    }
    base::wait_for_launcher_abort();
    base::notice("rank {} lost rank {} on {}: {}{}", boot::index_of(job.self()),
                 job.name_of(peer).rank, job.host_name(peer), error.what(),
                 base::ending_job_phrase(job.name_of(job.self()).job));
    if (job.ranks_on_node() < job.job_size()) {
      std::fflush(nullptr);
      std::this_thread::sleep_for(base::delay_before_abort);
    }
    job.abort(EXIT_FAILURE, "");
  };
}

}  // namespace

Transports::Transports(const Dependencies& dependencies, bool with_ucx)
    : dependencies_{dependencies},
      job_{dependencies.job},
      self_{job_.self(), dependencies.dispatcher} {
  dependencies.locality.publish();
  publish_common_settings(dependencies.settings, job_);
  dependencies.watchdog_setup.publish();
  if (dependencies.settings.btl != "ucx") {
    shm_.emplace(dependencies.settings, dependencies.scheduler, job_, dependencies.dispatcher,
                 dependencies.descriptors, job_.ranks_on_node(), job_.launcher_pid());
    cuda_ipc_.emplace(
        dependencies.settings,
        btl_cuda_ipc::ControlChannel{*shm_, dependencies.dispatcher, dependencies.scheduler}, job_,
        dependencies.descriptors, dependencies.has_gpus);
  }
  if (with_ucx) {
    open_ucx();
  }
}

void Transports::open_ucx() {
  ucx_ = btl_ucx::open_transport(
      dependencies_.settings, dependencies_.scheduler, job_, dependencies_.dispatcher,
      end_the_job(job_, dependencies_.connected_jobs), dependencies_.locality.nics());
}

void Transports::recycle_rings() {
  if (shm_) {
    shm_->recycle_rings();
  }
}

void Transports::forget_memory_of(boot::Peer peer) {
  if (cuda_ipc_) {
    cuda_ipc_->forget(peer);
  }
}

btl::Route Transports::route_to(boot::Peer peer) {
  if (peer == job_.self()) {
    return {.packets = &self_};
  }
  if (shm_ && job_.shares_memory_with(peer)) {
    return {.packets = &*shm_, .device = &*cuda_ipc_};
  }
  return {.packets = ucx_.get()};
}

Transports::Explanation Transports::explain_route_to(boot::Peer peer) {
  const btl::Transport* chosen = route_to(peer).packets;
  if (chosen == &self_) {
    return {"a copy", "it is the same process"};
  }
  if (chosen != ucx_.get()) {
    return {"shared memory", "the ranks share a node"};
  }
  if (job_.shares_memory_with(peer)) {
    return {"UCX", "WEFT_BTL=ucx asks for it"};
  }
  if (job_.host_name(peer) != job_.host_name(job_.self())) {
    return {"UCX", "the ranks are on different hosts"};
  }
  return {"UCX", "the ranks have one host name, but not one kernel, network namespace and user"};
}

profile::Path Transports::path_from(boot::Peer peer) {
  if (peer == job_.self()) {
    return profile::Path::self;
  }
  return shm_ && job_.shares_memory_with(peer) ? profile::Path::shared_memory : profile::Path::ucx;
}

std::vector<btl::Transport*> Transports::polled() {
  std::vector<btl::Transport*> transports{&self_};
  if (shm_) {
    transports.push_back(&*shm_);
  }
  if (ucx_) {
    transports.push_back(ucx_.get());
  }
  return transports;
}

void Transports::close(pml::Progress& progress) {
  if (ucx_) {
    progress.run(ucx_->flush());
  }
  job_.barrier([&] { progress.poll(); });
  if (ucx_) {
    ucx_->close();
  }
}

}  // namespace weft::runtime
