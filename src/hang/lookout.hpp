// The part of hang diagnosis that runs on the user's thread, once a wait has lasted a while.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"
#include "base/scheduler.hpp"
#include "hang/account.hpp"
#include "hang/awaited.hpp"
#include "hang/ledger.hpp"
#include "hang/pulse.hpp"
#include "hang/stack.hpp"

namespace weft::hang {

// A blocking call's wait, on the stack of its thread.
struct Wait : base::Link {
  Wait(const char* name, Describe how) : call{name}, describe{std::move(how)} {}

  const char* call;
  Describe describe;
};

struct Testimony {
  Account account;
  Stack stack;  // Empty unless the rank is stuck.
};

// Use it under the engine's lock, except where it says otherwise.
class Lookout : base::Immovable {
 public:
  explicit Lookout(const base::Scheduler& scheduler) : scheduler_{scheduler} {}

  // These two stores are all that a call pays if it does not wait. `name` is a literal.
  void begin_call(const char* name) {
    call_.store(name, std::memory_order_relaxed);
    collective_.number = 0;
  }

  const char* call() const { return call_.load(std::memory_order_relaxed); }
  void resume_call(const char* name) { call_.store(name, std::memory_order_relaxed); }

  // The collective that the present call has entered, if any.
  const Collective& collective() const { return collective_; }
  void enter_collective(Tally& tally, bool blocking) {
    collective_ = tally.enter(call(), blocking);
  }

  Ledger& ledger() { return ledger_; }

  // It lasts until it is removed.
  void add(Trait trait) { lasting_traits_ |= trait; }
  void remove(Trait trait) { lasting_traits_ &= ~trait; }

  // It stays until it is destroyed.
  void add(Wait& wait) { waits_.push_back(wait); }

  // Progress calls it after each so many idle rounds. `is_blocked` says that a wait made the last
  // of them, and not a test or a callback.
  void look(bool is_new_spell, bool is_blocked) noexcept;

  // Progress answers in its next idle round, since on a crowded node the next look may be far off.
  bool is_asked() const { return wanted_.load(std::memory_order_relaxed) != nullptr; }
  void answer(bool is_blocked, bool has_been_idle_long) noexcept;

  // The rest are for the watch. The pulse must outlast every look, and may be null.
  void show_in(Pulse* pulse) { pulse_ = pulse; }

  // A rank that does not answer within `patience` is taken not to be waiting.
  std::unique_ptr<Testimony> question(base::Nanoseconds patience);

 private:
  Traits traits(bool is_blocked) const;
  void testify(Traits traits);
  std::string describe(const Wait& wait, Account& account) const;

  std::atomic<const char*> call_{"MPI_Init"};
  Collective collective_;

  const base::Scheduler& scheduler_;
  Ledger ledger_;
  base::List<Wait> waits_;
  Traits lasting_traits_ = 0;
  std::uint32_t spells_ = 0;
  std::atomic<Pulse*> pulse_{nullptr};

  std::mutex mutex_;
  std::condition_variable testified_;
  std::atomic<Testimony*> wanted_{nullptr};  // Changes under the mutex.
};

}  // namespace weft::hang
