// Device messages by way of the sender's staging area.
//
// Only the copy engines work, so there is no context switch, and the receiver needs neither peer
// access nor a GPU. The envelope leaves while the sender's GPU is still copying, and that GPU tells
// the receiver when the slot is full. So the sender has no more to do, and its send is buffered.
//
// Two copies take longer than one, though. So the envelope may carry a loan of the buffer too, as a
// shortcut for a receiver that is waiting. If it is not taken at once, the sender fills the slot,
// which then needs a round of its progress.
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
#include "btl_cuda_ipc/control_channel.hpp"
#include "btl_cuda_ipc/mapped_path.hpp"
#include "btl_cuda_ipc/staging_area.hpp"

namespace weft::btl_cuda_ipc {

class StagedPath : base::Immovable {
 public:
  StagedPath(const ControlChannel& control, base::DescriptorServer& server, PeerGpus& peer_gpus,
             MappedPath& mapped);

  // False if no slot is free that can hold the payload, or one step cannot fill it.
  bool send_rts(Peer peer, btl::Header header, const datatype::Buffer& payload,
                bool with_direct_copy, base::Completion& released);

  // Whether staging what is under way to this peer takes about as long as a context switch.
  bool is_backed_up(Peer peer);

  void forget(Peer sender) { peer_areas_.erase(sender); }

 private:
  struct StagedHeader;
  class StagedPayload;

  struct SlotUse {
    std::uint32_t number = 0;
    bool filling = false;
  };

  struct Receiver {
    std::size_t backlog = 0;
    base::Nanoseconds declines_until = 0;
  };

  bool make_own_area();
  std::optional<std::uint32_t> find_free_slot(std::size_t bytes);
  bool is_emptied(std::uint32_t index) const;
  base::Task<> fill(std::uint32_t index, datatype::Buffer payload, Receiver& receiver);
  base::Task<bool> wait_for_taker(std::uint32_t index, Receiver& receiver);
  void on_staged(const StagedHeader& header, btl::Packet& packet);

  ControlChannel control_;
  base::DescriptorServer& server_;
  PeerGpus& peer_gpus_;
  MappedPath& mapped_;

  // Made on first use, so that a job that sends only host memory pays nothing.
  std::optional<base::SharedSegment> segment_;
  std::unique_ptr<StagingArea> own_area_;
  base::RateLimiter retry_limiter_;
  std::vector<SlotUse> uses_;
  std::map<Peer, Receiver> receivers_;
  std::map<Peer, std::shared_ptr<StagingArea>> peer_areas_;  // Shared with their payloads.
};

}  // namespace weft::btl_cuda_ipc
