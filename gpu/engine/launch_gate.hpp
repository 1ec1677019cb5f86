// How the host takes back a launch that has not started, though CUDA cannot cancel one.
//
// Each queue has a gate, a word in device memory. Its high half counts revocations, and a copy
// engine writes it. Its low half numbers the latest launch that has started. A launch's claim is
// the value that it wants the gate to hold, and each block raises the gate to that claim with an
// atomic maximum. To revoke, the host raises the high half and then reads the gate. Either a block
// came first, and the whole launch runs, or the claim now falls short, and every block leaves at
// once.
#pragma once

#include <cstdint>

#include "gpu/portable.hpp"

namespace weft::gpu {

// An array with a gate for each kind of queue, in the worker's module.
inline constexpr const char* launch_gates_symbol = "weft_launch_gates";

inline constexpr std::uint64_t one_revocation = std::uint64_t{1} << 32U;

inline std::uint32_t revocations_of(std::uint64_t gate) {
  return gate / one_revocation;
}

// Whether the launch with this claim, or a later one, has started.
WEFT_ANYWHERE bool has_started(std::uint64_t claim, std::uint64_t gate) {
  return static_cast<std::int32_t>(gate - claim) >= 0;
}

// For one thread of each block.
template <class Block>
WEFT_IN_KERNEL bool pass_gate(std::uint64_t& gate, std::uint64_t claim) {
  const std::uint64_t earlier = Block::fetch_max(&gate, claim);
  return earlier <= claim || has_started(claim, earlier);
}

}  // namespace weft::gpu
