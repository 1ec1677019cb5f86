// What this transport puts in front of each packet's header.
#pragma once

#include <cstdint>

#include "btl/packet.hpp"

namespace weft::btl_ucx {

inline constexpr unsigned active_message_id = 0;

// A random number that stands for a process, whose name would be too long for every packet.
enum class SenderId : std::uint64_t {};

// What the receiver of an RTS must know, to keep UCX from calling CUDA while a stream is blocked.
struct RendezvousTraits {
  bool is_on_device = false;
  bool sender_may_have_stream_wait = false;
};

// UCX does not promise order, so messages are numbered for each pair. Number 0 names the sender:
// its header is the sender's rank, and its payload the name of the sender's job.
struct AmHeader {
  SenderId sender;
  std::uint32_t number;
  btl::PacketKind kind;
  RendezvousTraits rendezvous;
};

}  // namespace weft::btl_ucx
