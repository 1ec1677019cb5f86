// How bytes get to a peer. Transports know nothing of ranks, tags or matching.
//
// Whatever one process gives a route for one peer, by any of the three calls, reaches that peer's
// Dispatcher in the same order. A transport connects to a peer when it first needs to.
#pragma once

#include <cstddef>
#include <optional>

#include "base/async/completion.hpp"
#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "btl/packet.hpp"
#include "datatype/buffer.hpp"

namespace weft::btl {

// Whether an offer may leave its payload in device memory.
enum class AllowedMemory { any_memory, host_memory };

inline constexpr std::size_t max_rts_header_bytes = 48;

// Moves large payloads with as few copies as it can.
class RendezvousTransport : base::Immovable {
 public:
  virtual ~RendezvousTransport() = default;

  // Sends a header, and with it an Offer of `payload`, which is not empty.
  // `released` finishes when the transport no longer needs the buffer. Never waits. Returns false,
  // having done nothing, if this payload does not suit the transport.
  virtual bool send_rts(Peer peer, Header header, const datatype::Buffer& payload,
                        AllowedMemory allowed_memory, base::Completion& released) = 0;
};

inline constexpr std::size_t least_payload_limit = 8 * base::kibibyte;

class Transport : public RendezvousTransport {
 public:
  // The largest payload of try_send, which is least_payload_limit or more.
  virtual std::size_t max_payload_bytes() const = 0;

  // Copies the packet on its way, or returns false if there is no room for it just now.
  virtual bool try_send(Peer peer, Header header, base::Bytes payload) = 0;

  // Sends a packet that has no payload. It is always accepted, and queues here if it must.
  virtual void send(Peer peer, Header header) = 0;

  // Delivers the packets that have arrived, and returns how many things happened.
  virtual int progress() = 0;

  // Returns a descriptor that becomes readable when a packet arrives, for a thread that is about
  // to sleep; or nothing if there is work to do first. A wake-up may be missed, so the sleeper
  // sets a time-out.
  virtual std::optional<int> arm_doorbell() = 0;
};

// The transports that serve one peer.
struct Route {
  Transport* packets = nullptr;
  RendezvousTransport* device =
      nullptr;  // Offers device memory, where `packets` is not the best at it.
};

// A payload of this size or less can always be offered by way of host memory, room permitting.
inline constexpr std::size_t host_chunk_bytes = 256 * base::kibibyte;

}  // namespace weft::btl
