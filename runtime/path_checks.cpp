#include "runtime/path_checks.hpp"

#include <algorithm>
#include <utility>

#include "base/slow_path.hpp"
#include "btl_ucx/ucx_transport.hpp"
#include "gpu/context.hpp"
#include "gpu/cuda/driver.hpp"
#include "runtime/notice_reporter.hpp"
#include "topo/affinity.hpp"
#include "topo/discovery.hpp"
#include "topo/rdma.hpp"

namespace weft::runtime {

using base::SlowPath;

PathChecks::PathChecks(const base::Settings& settings, boot::Job& job, btl_ucx::UcxTransport* ucx)
    : settings_{settings}, job_{job} {
  if (ucx != nullptr) {
    attach(*ucx);
  }
}

void PathChecks::attach(btl_ucx::UcxTransport& ucx) {
  ucx_ = &ucx;
  ucx.on_device_rts = [this](boot::Peer peer, const gpu::Context& context) {
    check_direct_send(peer, context);
  };
}

void PathChecks::check_route(boot::Peer peer) {
  if (ucx_ == nullptr || job_.shares_memory_with(peer) ||
      !base::should_report(SlowPath::tcp_despite_rdma)) {
    return;
  }
  if (!active_ports_) {
    active_ports_ = topo::active_rdma_ports(settings_.topology_file);
  }
  if (active_ports_->empty()) {
    return;
  }
  const std::vector<std::string> lanes = ucx_->transports_to(peer);
  if (std::ranges::count(lanes, "tcp") != 0 && std::ranges::none_of(lanes, btl_ucx::is_rdma)) {
    base::announce(SlowPath::tcp_despite_rdma,
                   "messages to {} go over TCP, although the RDMA port {} is active",
                   job_.host_name(peer), active_ports_->front());
  }
}

// A rank that uses several GPUs cannot have them all to itself, nor be near them all.
void PathChecks::check_gpu(const gpu::Context& context) {
  if (std::exchange(has_checked_gpu_, true)) {
    return;
  }
  check_sharing(context);
  if (base::should_report(SlowPath::far_cores)) {
    if (const topo::Gpu* gpu = gpu_of(context)) {
      check_cores(*gpu);
    }
  }
}

void PathChecks::check_sharing(const gpu::Context& context) {
  if (!context.is_time_sliced() || job_.ranks_on_node() == 1) {
    return;
  }
  const std::string uuid = topo::gpu_uuid_text(context.uuid());
  gpu_claim_ = claim_on_node(job_, uuid);
  if (gpu_claim_ || !base::should_report(SlowPath::shared_gpu)) {
    return;
  }
  int visible = 0;
  context.driver().device_get_count(&visible);
  const std::size_t gpus = std::max<std::size_t>(visible, devices().gpus.size());
  if (gpus > 1) {
    base::announce(SlowPath::shared_gpu,
                   "this rank and another take turns on {}, which is one of the node's {} GPUs",
                   uuid, gpus);
  }
}

void PathChecks::check_cores(const topo::Gpu& gpu) const {
  const topo::Processors allowed = topo::Machine::discover(settings_.topology_file).allowed();
  const topo::Processors& near = gpu.slot.processors;
  if (!near.empty() && topo::common_to(allowed, near).empty()) {
    base::announce(SlowPath::far_cores,
                   "this rank is bound to processors {}, far from its GPU, which is beside {}",
                   topo::to_text(allowed), topo::to_text(near));
  }
}

void PathChecks::check_direct_send(boot::Peer peer, const gpu::Context& context) {
  if (!direct_sends_.insert({&context, peer}).second || job_.shares_memory_with(peer)) {
    return;
  }
  const std::vector<std::string> ports = btl_ucx::rdma_ports_among(ucx_->resources());
  if (ports.empty()) {
    return;
  }
  const bool has_dma_buf = context.attribute(gpu::cu::DeviceAttribute::dma_buf_supported) != 0;
  if (topo::gpudirect_by(has_dma_buf, ucx_->version()).empty()) {
    base::announce(SlowPath::no_gpudirect,
                   "GPU messages to other nodes go through host memory, because the network card "
                   "can reach the GPU neither by nvidia_peermem nor by dma-buf");
  }
  if (base::should_report(SlowPath::far_nic)) {
    if (const topo::Gpu* gpu = gpu_of(context)) {
      check_ports(*gpu, ports);
    }
  }
}

void PathChecks::check_ports(const topo::Gpu& gpu, const std::vector<std::string>& ports) {
  if (const auto distant_nic = topo::find_distant_nic(devices(), gpu, ports)) {
    const auto distance = [&gpu](const topo::Nic& nic) {
      return topo::to_text(topo::Distance{topo::path_between(gpu.slot, nic.slot)});
    };
    base::announce(SlowPath::far_nic,
                   "GPU messages leave by {} ({}), although {} ({}) is nearer to the GPU",
                   distant_nic->used->name, distance(*distant_nic->used),
                   distant_nic->nearest->name, distance(*distant_nic->nearest));
  }
}

const topo::Devices& PathChecks::devices() {
  if (!devices_) {
    const topo::Discovery discovery{settings_};
    devices_ = discovery.matters() ? discovery.run() : topo::Devices{};
  }
  return *devices_;
}

const topo::Gpu* PathChecks::gpu_of(const gpu::Context& context) {
  const std::vector<topo::Gpu>& gpus = devices().gpus;
  const auto gpu = std::ranges::find(gpus, topo::gpu_uuid_text(context.uuid()), &topo::Gpu::uuid);
  return gpu == gpus.end() ? nullptr : &*gpu;
}

}  // namespace weft::runtime
