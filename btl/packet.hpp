// What arrives from a peer, and the table that takes it to the folder that understands it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "base/async/task.hpp"
#include "base/block_pool.hpp"
#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "boot/peer_table.hpp"
#include "datatype/buffer.hpp"
#include "diag/profile/path.hpp"

namespace weft::btl {

using boot::Peer;

enum class PacketKind : std::uint8_t {
  // pml/wire.hpp
  eager,
  rts,
  cts,
  chunk,
  fragment,
  chunk_error,
  cancel,
  cancel_reply,
  credit,
  checksum,
  // pml/protocol/final_flush.cpp
  flush,
  flush_reply,
  // coll/check/size_check.cpp
  collective_size,
  // runtime/notice_reporter.cpp
  notice,
  notice_ack,
  // btl_shm
  shm_rts,
  shm_cooperate,
  shm_release,
  // btl_cuda_ipc
  ipc_inbox,
  ipc_inbox_state,
  ipc_inbox_release,
  ipc_failed_write,
  ipc_bounce,
  ipc_rts,
  ipc_put,
  ipc_arena_put,
  ipc_put_reply,
  ipc_release,
  ipc_gpu,
  ipc_opened,
  ipc_close,
  // runtime/connected_jobs.hpp
  disconnect,
  // runtime/engine_vote.cpp
  keep_engine,
  keep_engine_ack,

  count,
};

// Every transport carries a header of this size.
inline constexpr std::size_t max_header_bytes = 240;

// The part of a packet that says what it is.
struct Header {
  PacketKind kind;
  base::Bytes bytes;
};

// For a plain struct that names its own `kind`.
template <class Fields>
Header header_of(const Fields& fields) {
  static_assert(sizeof fields <= max_header_bytes);
  return {Fields::kind, base::bytes_of(fields)};
}

// A payload that stays with its sender until the receiver gets it. Destroying this object, after a
// get or without one, tells the sender that the transport has released its buffer.
class RemotePayload : public base::Pooled, base::Immovable {
 public:
  virtual ~RemotePayload() = default;

  // Copies the front of the payload; `destination` is not empty, and no longer than the payload.
  // Returns false if the transport cannot write that kind of memory or layout, or cannot reach the
  // sender's. The sender then still has its buffer, and the pml asks for the bytes another way.
  virtual base::Task<bool> get(datatype::Buffer destination) = 0;

  // Whether the release reaches the sender after every packet that was sent to it before.
  virtual bool releases_in_order() const { return false; }

  // The payload's path, if that is not the one by which the packet came.
  virtual std::optional<profile::Path> own_path() const { return std::nullopt; }
};

// The spans last until the handler returns, and may be unaligned. It may keep `remote_payload`.
struct Packet {
  Peer source;
  base::Bytes header;
  base::Bytes payload;
  std::unique_ptr<RemotePayload> remote_payload;
};

class Dispatcher : base::Immovable {
 public:
  // A handler may send, but must not wait or poll.
  using Handler = std::function<void(Packet&)>;

  // A tap sees each packet first, and passes it on to the handler.
  using Tap = std::function<void(PacketKind, Packet&, const Handler&)>;

  void on(PacketKind kind, Handler handler) {
    if (tap_) {
      handler = [this, kind, handler](Packet& packet) { tap_(kind, packet, handler); };
    }
    handlers_[index(kind)] = std::move(handler);
  }

  // Call it once at most, and not from a handler.
  void set_tap(Tap tap) {
    tap_ = std::move(tap);
    for (std::size_t kind = 0; kind < handlers_.size(); ++kind) {
      on(static_cast<PacketKind>(kind), handlers_[kind]);
    }
  }

  bool has_tap() const { return tap_ != nullptr; }

  // Sends packets of the kind that `Fields` names to a member function, with the header decoded.
  template <class Owner, class Fields>
  void on(Owner& owner, void (Owner::*handle)(const Fields&, Packet&)) {
    on(Fields::kind, [&owner, handle](Packet& packet) {
      (owner.*handle)(base::read_as<Fields>(packet.header), packet);
    });
  }

  void deliver(PacketKind kind, Packet& packet) const { handlers_[index(kind)](packet); }

 private:
  static std::size_t index(PacketKind kind) { return static_cast<std::size_t>(kind); }

  std::array<Handler, static_cast<std::size_t>(PacketKind::count)> handlers_;
  Tap tap_;
};

}  // namespace weft::btl
