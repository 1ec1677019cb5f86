// What this transport puts in front of each packet's header.
#pragma once

#include <cstdint>

#include "btl/packet.hpp"

namespace weft::btl_ucx {

inline constexpr unsigned active_message_id = 0;

// A random number that stands for a process, whose name would be too long for every packet.
enum class SenderId : std::uint64_t {};

// UCX does not promise order, so messages are numbered for each pair. Number 0 is a greeting: its
// header is the sender's rank, and its payload the name of the sender's job.
struct Prefix {
  SenderId sender;
  std::uint32_t number;
  btl::PacketKind kind;
  bool offers_device_memory;
};

}  // namespace weft::btl_ucx
