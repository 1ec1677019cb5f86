// What this transport puts in front of each packet's header, and on its cards.
#pragma once

#include <cstdint>
#include <string_view>

#include "btl/packet.hpp"

namespace weft::btl_ucx {

inline constexpr unsigned active_message_id = 0;

// Only a process whose UCX takes device memory publishes this card.
inline constexpr std::string_view cuda_card_key = "weft.ucx.cuda";

// A random number that stands for a process, whose name would be too long for every packet.
enum class SenderId : std::uint64_t {};

// UCX does not promise order, so messages are numbered for each pair. Number 0 is a greeting: its
// header is the sender's rank, and its payload the name of the sender's job.
struct Prefix {
  SenderId sender;
  std::uint32_t number;
  btl::PacketKind kind;
};

}  // namespace weft::btl_ucx
