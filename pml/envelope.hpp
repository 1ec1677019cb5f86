// The names by which messages are addressed and matched.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>

#include "boot/peer_table.hpp"

namespace weft::pml {

// A position in a Context's list of members.
using Rank = int;
inline constexpr Rank any_source = MPI_ANY_SOURCE;

// Users' tags are not negative. Weft's own are, and any_tag never matches them.
enum class Tag : std::int64_t {};
inline constexpr Tag any_tag{MPI_ANY_TAG};

enum class InternalTagSpace : std::uint8_t {
  collective = 1,
  consistency_check,
  communicator_creation,
  partitioned
};

// Each space has 2^56 tags to itself; higher bits of `number` are dropped.
constexpr Tag internal_tag(InternalTagSpace space, std::uint64_t number) {
  constexpr int number_bits = 56;
  const std::uint64_t low = number & ((std::uint64_t{1} << number_bits) - 1);
  return Tag{-static_cast<std::int64_t>(static_cast<std::uint64_t>(space) << number_bits | low)};
}

// Names a MatchQueues within the process that opened it.
enum class ContextId : std::uint32_t {};

// The first two ids are open in every engine from its start, so ranks need not exchange them.
inline constexpr ContextId world_context_id{0};
inline constexpr ContextId bootstrap_context_id{1};

// Where a member of a Context receives.
struct Address {
  boot::Peer peer;
  ContextId context_id;
};

struct Status {
  Rank source = any_source;
  Tag tag = any_tag;
  std::size_t bytes = 0;
  bool cancelled = false;
};

}  // namespace weft::pml
