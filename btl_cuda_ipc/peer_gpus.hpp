// Which GPU each peer receives on, so that a sender can tell whether the two time-slice one GPU.
#pragma once

#include <algorithm>
#include <map>

#include "base/immovable.hpp"
#include "btl_cuda_ipc/control_channel.hpp"
#include "gpu/context.hpp"

namespace weft::btl_cuda_ipc {

class PeerGpus : base::Immovable {
 public:
  explicit PeerGpus(const ControlChannel& control) : control_{control} {
    control_.dispatcher.on(*this, &PeerGpus::on_gpu);
  }

  // Until a peer has said otherwise it is taken to share our GPU: that mistake is the cheaper one.
  bool is_time_sliced_with(Peer peer, const gpu::Context& context) const {
    const auto theirs = peer_uuids_.find(peer);
    return context.is_time_sliced() &&
           (theirs == peer_uuids_.end() || theirs->second == context.uuid());
  }

  // Whether some peer is known to time-slice this GPU with us.
  bool is_gpu_shared(const gpu::Context& context) const {
    return context.is_time_sliced() && std::ranges::any_of(peer_uuids_, [&](const auto& theirs) {
             return theirs.second == context.uuid();
           });
  }

  // Tells a sender where its messages are going, unless it knows.
  void note_receiving(Peer sender, const gpu::Context& context) {
    gpu::cu::Uuid& announced = announced_uuids_[sender];
    if (announced != context.uuid()) {
      announced = context.uuid();
      control_.send(sender, GpuHeader{announced});
    }
  }

 private:
  struct GpuHeader {
    static constexpr auto kind = btl::PacketKind::ipc_gpu;
    gpu::cu::Uuid gpu;
  };

  void on_gpu(const GpuHeader& header, btl::Packet& packet) {
    peer_uuids_[packet.source] = header.gpu;
  }

  ControlChannel control_;
  std::map<Peer, gpu::cu::Uuid> peer_uuids_;
  std::map<Peer, gpu::cu::Uuid> announced_uuids_;
};

}  // namespace weft::btl_cuda_ipc
