// Which GPU each peer receives on, so that a sender can tell whether the two take turns on one.
#pragma once

#include <algorithm>
#include <map>

#include "base/immovable.hpp"
#include "btl_cuda_ipc/carrier.hpp"
#include "gpu/context.hpp"

namespace weft::btl_cuda_ipc {

class PeerGpus : base::Immovable {
 public:
  explicit PeerGpus(const Carrier& carrier) : carrier_{carrier} {
    carrier_.dispatcher.on(*this, &PeerGpus::on_gpu);
  }

  // Until a peer has said otherwise it is taken to share our GPU: that mistake is the cheaper one.
  bool take_turns(Peer peer, const gpu::Context& context) const {
    const auto theirs = heard_.find(peer);
    return context.takes_turns() && (theirs == heard_.end() || theirs->second == context.uuid());
  }

  // Whether some peer is known to take turns with us on this GPU.
  bool has_rival(const gpu::Context& context) const {
    return context.takes_turns() && std::ranges::any_of(heard_, [&](const auto& theirs) {
             return theirs.second == context.uuid();
           });
  }

  // Tells a sender where its messages are going, unless it knows.
  void note_receiving(Peer sender, const gpu::Context& context) {
    gpu::cu::Uuid& told = told_[sender];
    if (told != context.uuid()) {
      told = context.uuid();
      carrier_.send(sender, GpuHeader{told});
    }
  }

 private:
  struct GpuHeader {
    static constexpr auto kind = btl::PacketKind::ipc_gpu;
    gpu::cu::Uuid gpu;
  };

  void on_gpu(const GpuHeader& header, btl::Packet& packet) { heard_[packet.source] = header.gpu; }

  Carrier carrier_;
  std::map<Peer, gpu::cu::Uuid> heard_;
  std::map<Peer, gpu::cu::Uuid> told_;
};

}  // namespace weft::btl_cuda_ipc
