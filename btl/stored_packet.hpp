// A copy of a packet, for a transport that cannot pass it on at once.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "btl/packet.hpp"

namespace weft::btl {

class StoredPacket {
 public:
  explicit StoredPacket(Header header, base::Bytes payload = {},
                        std::unique_ptr<RemotePayload> remote_payload = nullptr)
      : kind_{header.kind},
        header_bytes_{header.bytes.size()},
        remote_payload_{std::move(remote_payload)} {
    bytes_.reserve(header.bytes.size() + payload.size());
    bytes_.insert(bytes_.end(), header.bytes.begin(), header.bytes.end());
    bytes_.insert(bytes_.end(), payload.begin(), payload.end());
  }

  Header header() const { return {kind_, base::Bytes{bytes_}.first(header_bytes_)}; }
  base::Bytes payload() const { return base::Bytes{bytes_}.subspan(header_bytes_); }

  // The memory that it takes, for a transport that bounds its queues.
  std::size_t footprint() const { return sizeof(StoredPacket) + bytes_.size(); }

  void deliver(const Dispatcher& dispatcher, Peer source) {
    Packet packet{source, header().bytes, payload(), std::move(remote_payload_)};
    dispatcher.deliver(kind_, packet);
  }

 private:
  PacketKind kind_;
  std::size_t header_bytes_;
  std::vector<std::byte> bytes_;
  std::unique_ptr<RemotePayload> remote_payload_;
};

}  // namespace weft::btl
