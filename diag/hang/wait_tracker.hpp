// The part of hang diagnosis that runs on the user's thread, once a wait has lasted a while.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/async/scheduler.hpp"
#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"
#include "diag/hang/collective_counters.hpp"
#include "diag/hang/heartbeat.hpp"
#include "diag/hang/rank_state.hpp"
#include "diag/hang/stack.hpp"
#include "diag/hang/wait_description.hpp"

namespace weft::hang {

// A blocking call's wait, on the stack of its thread.
struct Wait : base::Link {
  Wait(const char* name, Describe how) : call{name}, describe{std::move(how)} {}

  const char* call;
  Describe describe;
};

struct RankSnapshot {
  RankState rank_state;
  Stack stack;  // Empty unless the rank is stuck.
};

// Use it under the engine's lock, except where it says otherwise.
class WaitTracker : base::Immovable {
 public:
  explicit WaitTracker(const base::Scheduler& scheduler) : scheduler_{scheduler} {}

  // These two stores are all that a call pays if it does not wait. `name` is a literal.
  void begin_call(const char* name) {
    call_.store(name, std::memory_order_relaxed);
    collective_.number = 0;
  }

  const char* call() const { return call_.load(std::memory_order_relaxed); }
  void resume_call(const char* name) { call_.store(name, std::memory_order_relaxed); }

  // The collective that the present call has entered, if any.
  const Collective& collective() const { return collective_; }
  void enter_collective(CommCounter& comm_counter, bool blocking) {
    collective_ = comm_counter.enter(call(), blocking);
  }

  CollectiveCounters& collective_counters() { return collective_counters_; }

  // The flag stays set until it is removed.
  void add(WaitFlag wait_flag) { lasting_wait_flags_ |= wait_flag; }
  void remove(WaitFlag wait_flag) { lasting_wait_flags_ &= ~wait_flag; }

  // The wait stays listed until it is destroyed.
  void add(Wait& wait) { waits_.push_back(wait); }

  // Progress calls it after each so many idle rounds. `is_blocked` says that a wait made the last
  // of them, and not a test or a callback.
  void publish_heartbeat(bool is_new_idle_epoch, bool is_blocked) noexcept;

  // Progress answers in its next idle round: on a crowded node the next heartbeat may be far off.
  bool is_snapshot_requested() const { return wanted_.load(std::memory_order_relaxed) != nullptr; }
  void answer_snapshot_request(bool is_blocked, bool has_been_idle_long) noexcept;

  // The rest are for the watchdog. `heartbeat` may be null, and must outlive its last publication.
  void set_heartbeat(Heartbeat* heartbeat) { heartbeat_ = heartbeat; }

  // A rank that does not answer within `timeout` is taken not to be waiting.
  std::unique_ptr<RankSnapshot> request_snapshot(base::Nanoseconds timeout);

 private:
  WaitFlags wait_flags(bool is_blocked) const;
  void take_snapshot(WaitFlags wait_flags);
  std::string describe(const Wait& wait, RankState& rank_state) const;

  std::atomic<const char*> call_{"MPI_Init"};
  Collective collective_;

  const base::Scheduler& scheduler_;
  CollectiveCounters collective_counters_;
  base::List<Wait> waits_;
  WaitFlags lasting_wait_flags_ = 0;
  std::uint32_t idle_epochs_ = 0;
  std::atomic<Heartbeat*> heartbeat_{nullptr};

  std::mutex mutex_;
  std::condition_variable snapshot_taken_;
  std::atomic<RankSnapshot*> wanted_{nullptr};  // Changes under the mutex.
};

}  // namespace weft::hang
