// The heartbeat that an idle rank publishes in the node's shared memory.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/cpu.hpp"

namespace weft::hang {

// Reasons why something other than another rank's call could end a rank's wait.
enum WaitFlag : std::uint32_t {
  polling = 1U << 0,  // The rank is in no blocking call, but tests in a loop.
  finalizing = 1U << 1,
  threads = 1U << 2,
  network = 1U << 3,
  outside_work = 1U << 4,
  file_work = 1U << 5,
  other_job = 1U << 6,
  generalized_request = 1U << 7,
};

using WaitFlags = std::uint32_t;

// A run of rounds of progress in which nothing happens and no wait begins or ends.
struct alignas(std::uint64_t) IdleEpoch {
  std::uint32_t number;  // 0 before the first.
  WaitFlags wait_flags;

  bool operator==(const IdleEpoch&) const = default;
};

// A rank that stops waiting erases nothing, which would cost every call a store. Its count stops.
struct Heartbeat {
  std::atomic<IdleEpoch> idle_epoch{IdleEpoch{}};

  // Whole rounds of progress lie between two increments, and each follows the store of its epoch.
  std::atomic<std::uint64_t> count{0};

  // How long the count has been seen to rise in this epoch; 0 while it does not rise.
  std::atomic<base::Nanoseconds> stuck_for{0};
};

static_assert(std::atomic<IdleEpoch>::is_always_lock_free);

struct HeartbeatSample {
  std::uint64_t count = 0;
  IdleEpoch idle_epoch{};
  base::Nanoseconds stuck_for = 0;
};

// The count is read first, so that it includes no heartbeat of a later epoch than the one read.
inline HeartbeatSample sample_heartbeat(const Heartbeat& heartbeat) {
  return {heartbeat.count, heartbeat.idle_epoch, heartbeat.stuck_for};
}

}  // namespace weft::hang
