// What one rank contributes to a report. It is plain data, for shared memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hang/awaited.hpp"
#include "hang/few.hpp"
#include "hang/pulse.hpp"

namespace weft::hang {

using CallName = ShortText<40>;

// A collective that the rank waits in.
struct Attendance {
  CommunicatorId communicator{};
  std::uint64_t number = 0;
  bool blocking = false;
  CallName call;
  ShortText<192> title;  // "collective 5 on MPI_COMM_WORLD"
};

// The collectives that the rank has entered on one communicator.
struct Entries {
  CommunicatorId communicator{};
  std::uint64_t blocking = 0;
  std::uint64_t others = 0;
  CallName latest_blocking;
};

struct Account {
  static constexpr std::size_t most_communicators = 256;

  bool is_stuck = false;  // It waits, or polls, in vain.
  Traits traits = 0;
  ShortText<2048> doing;  // Follows "rank 3: ".
  Few<Attendance, 8> collectives;
  Few<Entries, most_communicators> communicators;
};

}  // namespace weft::hang
