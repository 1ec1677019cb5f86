// What a waiting rank shows the others of itself, in shared memory.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/cpu.hpp"

namespace weft::hang {

// What sets a rank apart from one that only another rank's call could release.
enum WaitFlag : std::uint32_t {
  polling = 1U << 0,  // It is in no blocking call, but tests over and over.
  finalizing = 1U << 1,
  threads = 1U << 2,
  network = 1U << 3,
  outside_work = 1U << 4,
  file_work = 1U << 5,
  other_job = 1U << 6,
  generalized_request = 1U << 7,
};

using WaitFlags = std::uint32_t;

// A spell is a stretch of rounds of progress in which nothing happens and no wait begins or ends.
struct alignas(std::uint64_t) IdleEpoch {
  std::uint32_t number;  // 0 before the first.
  WaitFlags wait_flags;

  bool operator==(const IdleEpoch&) const = default;
};

// A rank that stops waiting erases nothing, which would cost every call a store. Its beats stop.
struct Heartbeat {
  std::atomic<IdleEpoch> idle_epoch{IdleEpoch{}};

  // Whole rounds of progress lie between two beats, and each beat follows the store of its spell.
  std::atomic<std::uint64_t> count{0};

  // How long the spell has been seen to beat; 0 while it does not.
  std::atomic<base::Nanoseconds> stuck_for{0};
};

static_assert(std::atomic<IdleEpoch>::is_always_lock_free);

struct HeartbeatSample {
  std::uint64_t count = 0;
  IdleEpoch idle_epoch{};
  base::Nanoseconds stuck_for = 0;
};

// The beats come first, so that none of them belongs to a later spell than the one that is read.
inline HeartbeatSample sample_heartbeat(const Heartbeat& heartbeat) {
  return {heartbeat.count, heartbeat.idle_epoch, heartbeat.stuck_for};
}

}  // namespace weft::hang
