// This transport has no rings of its own: its packets ride on the node's host transport, which
// keeps them in order with everything else sent to that peer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/async/scheduler.hpp"
#include "base/bytes.hpp"
#include "btl/transport.hpp"

namespace weft::btl_cuda_ipc {

using btl::Peer;

// The header that send_rts() was given, inside one of this transport's headers.
class InnerHeader {
 public:
  InnerHeader() = default;
  explicit InnerHeader(btl::Header header)
      : kind_{header.kind}, size_{static_cast<std::uint8_t>(header.bytes.size())} {
    base::copy_bytes(bytes_.data(), header.bytes);
  }

  void deliver(const btl::Dispatcher& dispatcher, Peer source,
               std::unique_ptr<btl::RemotePayload> remote_payload) const {
    btl::Packet packet{source, base::Bytes{bytes_}.first(size_), {}, std::move(remote_payload)};
    dispatcher.deliver(kind_, packet);
  }

 private:
  btl::PacketKind kind_{};
  std::uint8_t size_ = 0;
  std::array<std::byte, btl::max_rts_header_bytes> bytes_{};
};

struct ControlChannel {
  btl::Transport& transport;
  btl::Dispatcher& dispatcher;
  base::Scheduler& scheduler;

  template <class Fields>
  void send(Peer peer, const Fields& fields) const {
    transport.send(peer, btl::header_of(fields));
  }
};

}  // namespace weft::btl_cuda_ipc
