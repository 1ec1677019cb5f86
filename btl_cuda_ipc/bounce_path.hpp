// Device messages by way of the sender's bounce buffers, in shared and pinned host memory.
//
// The receiver needs neither peer access nor a GPU, and on a time-sliced GPU only copy engines
// work, so there is no context switch. The envelope leaves while the sender's GPU is still copying.
//
// There, a stream of messages is faster by one kernel than by two copies each. So the envelope may
// also describe the payload itself, for a direct copy by a receiver that is waiting. Unless that
// begins at once, the sender fills the slot, which then needs a round of its progress.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/async/completion.hpp"
#include "base/immovable.hpp"
#include "base/os/descriptor_server.hpp"
#include "base/os/shared_segment.hpp"
#include "base/rate_limiter.hpp"
#include "btl_cuda_ipc/bounce_buffers.hpp"
#include "btl_cuda_ipc/control_channel.hpp"
#include "btl_cuda_ipc/rendezvous_path.hpp"

namespace weft::btl_cuda_ipc {

class BouncePath : base::Immovable {
 public:
  BouncePath(const ControlChannel& control, base::DescriptorServer& server, IpcExportCache& exports,
             RendezvousPath& rendezvous);

  // False if no slot is free that can hold the payload.
  bool send_rts(Peer peer, btl::Header header, const datatype::Buffer& payload, bool shares_gpu,
                base::Completion& released);

  void forget(Peer sender) { peer_buffers_.erase(sender); }

 private:
  struct BounceHeader;
  class BouncePayload;

  struct SlotUse {
    std::uint32_t number = 0;
    bool filling = false;
  };

  struct Receiver {
    std::size_t backlog = 0;
    base::Nanoseconds declines_until = 0;
  };

  bool make_own_buffers();
  std::optional<std::uint32_t> find_free_slot(std::size_t bytes);
  bool is_emptied(std::uint32_t index) const;
  base::Task<> send(Peer peer, BounceHeader header, datatype::Buffer payload,
                    base::Completion& outcome);
  base::Task<> fill(std::uint32_t index, const datatype::Buffer& payload);
  base::Task<bool> wait_for_direct_copy(std::uint32_t index, Receiver& receiver);
  void on_bounce(const BounceHeader& header, btl::Packet& packet);

  ControlChannel control_;
  base::DescriptorServer& server_;
  IpcExportCache& exports_;
  RendezvousPath& rendezvous_;

  // Made on first use, so that a job that sends only host memory pays nothing.
  std::optional<base::SharedSegment> segment_;
  std::unique_ptr<BounceBuffers> own_buffers_;
  base::RateLimiter retry_limiter_;
  std::vector<SlotUse> uses_;
  std::map<Peer, Receiver> receivers_;
  std::map<Peer, std::shared_ptr<BounceBuffers>> peer_buffers_;  // Shared with their payloads.
};

}  // namespace weft::btl_cuda_ipc
