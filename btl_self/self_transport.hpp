// The transport from a process to itself.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "btl/stored_packet.hpp"
#include "btl/transport.hpp"

namespace weft::btl_self {

// Packets wait for progress() like any others, so that a handler never runs inside a send.
// send_rts() takes every kind of memory and layout.
class SelfTransport final : public btl::Transport {
 public:
  SelfTransport(btl::Peer self, const btl::Dispatcher& dispatcher)
      : self_{self}, dispatcher_{dispatcher} {}

  profile::Path path() const override { return profile::Path::self; }
  std::size_t max_payload_bytes() const override;
  bool try_send(btl::Peer peer, btl::Header header, base::Bytes payload) override;
  void send(btl::Peer peer, btl::Header header) override;
  bool send_rts(btl::Peer peer, btl::Header header, const datatype::Buffer& payload,
                btl::AllowedMemory allowed_memory, base::Completion& released) override;
  int progress() override;

  // Nothing can arrive while this process sleeps, so the descriptor is -1, which poll(2) ignores.
  std::optional<int> arm_doorbell() override;

 private:
  class LocalPayload;

  bool idle() const { return packets_.empty() && released_.empty(); }
  void enqueue(btl::StoredPacket packet);
  int deliver_queued();

  btl::Peer self_;
  const btl::Dispatcher& dispatcher_;

  // Destroying a packet may add to this, so it is declared before them.
  std::vector<base::Completion*> released_;
  std::deque<btl::StoredPacket> packets_;
  std::size_t queued_bytes_ = 0;
};

}  // namespace weft::btl_self
