// Small and medium device messages, by way of an inbox in the receiver's arena.
//
// A receiver gives each sender an inbox of its own, in which that sender allocates. The envelope
// leaves as the sender's step is queued, and the receiver's step waits on the GPU for each tile's
// flag. So the two kernels start side by side, and neither host waits for the other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/async/completion.hpp"
#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "boot/peer_table.hpp"
#include "btl_cuda_ipc/arena_table.hpp"
#include "btl_cuda_ipc/control_channel.hpp"
#include "gpu/context_registry.hpp"

namespace weft::btl_cuda_ipc {

// The size of each inbox, on a node with so many ranks.
std::size_t inbox_bytes_among(int ranks);

class InboxPath : base::Immovable {
 public:
  // With `inbox_bytes` of zero, this rank opens no inboxes.
  InboxPath(const ControlChannel& control, ArenaTable& arenas, gpu::ContextRegistry& contexts,
            boot::PeerTable& peer_table, std::size_t inbox_bytes);
  ~InboxPath();

  // Whether the receiver's inbox is open, and a kernel of this context should write to it.
  bool can_reach(Peer receiver, gpu::Context& context);

  // Follows can_reach() for the payload's context. False if the inbox is full.
  bool send_rts(Peer receiver, btl::Header header, const datatype::Buffer& payload,
                base::Completion& released);

  // Opens or closes the sender's inbox, as its next message is likely to go where this one does.
  void note_receiving(Peer sender, const datatype::Buffer& destination);

 private:
  struct StateHeader;
  struct MessageHeader;
  struct ReleaseHeader;
  struct OwnInbox;
  struct PeerInbox;
  class InboxPayload;

  base::Task<> make_inbox(Peer sender, OwnInbox& inbox, gpu::Context& context);
  base::Task<> push(Peer receiver, datatype::Buffer to, datatype::Buffer from, std::uint32_t slot,
                    std::uint64_t turn);
  base::Task<> take_without_kernel(OwnInbox& inbox, const MessageHeader& message,
                                   datatype::Buffer destination);
  void release(Peer sender, const MessageHeader& message);

  void on_state(const StateHeader& header, btl::Packet& packet);
  void on_message(const MessageHeader& header, btl::Packet& packet);
  void on_release(const ReleaseHeader& header, btl::Packet& packet);

  ControlChannel control_;
  ArenaTable& arenas_;
  gpu::ContextRegistry& contexts_;
  boot::PeerTable& peer_table_;
  std::size_t inbox_bytes_;

  // By peer. Only ranks of this job get inboxes, so none is ever taken back.
  std::vector<std::unique_ptr<OwnInbox>> own_inboxes_;
  std::vector<std::unique_ptr<PeerInbox>> peer_inboxes_;
};

}  // namespace weft::btl_cuda_ipc
