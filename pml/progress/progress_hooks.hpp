// Optional work that a rank does for other ranks while a user's thread polls. They can do without
// it, so the progress thread is not kept polling for it.
#pragma once

#include <cstdint>
#include <utility>

#include "base/list.hpp"

namespace weft::pml {

// It is polled until it is destroyed.
class ProgressHook : public base::Link {
 public:
  // Returns whether the hook has had work since the last call, even if that work is gone by now.
  virtual bool poll() = 0;

 protected:
  ~ProgressHook() = default;

 private:
  friend class ProgressHooks;

  std::uint64_t last_wanted_round_ = 0;
};

// A round polls the hooks that have had work lately, and one idle hook at most. So its cost does
// not grow with the number of idle hooks.
class ProgressHooks {
 public:
  void add(ProgressHook& hook) { idle_.push_back(hook); }

  // One round. Returns whether any hook had work.
  bool poll() {
    if (active_.empty() && idle_.empty()) [[likely]] {
      return false;
    }
    ++round_;
    bool any_was_wanted = false;
    for (ProgressHook* next = active_.first(); next != nullptr;) {
      ProgressHook& hook = *std::exchange(next, active_.after(*next));
      if (poll(hook)) {
        any_was_wanted = true;
      } else if (round_ - hook.last_wanted_round_ > rounds_until_idle) {
        hook.unlink();
        idle_.push_back(hook);
      }
    }
    if (round_ % rounds_per_idle_visit == 0 && !idle_.empty()) {
      ProgressHook& hook = *idle_.pop_front();
      const bool was_wanted = poll(hook);
      (was_wanted ? active_ : idle_).push_back(hook);
      any_was_wanted = any_was_wanted || was_wanted;
    }
    return any_was_wanted;
  }

 private:
  // Some tens of microseconds of waiting, which spans the gaps in a series of accesses.
  static constexpr std::uint64_t rounds_until_idle = 1024;

  // Polling one of many idle hooks misses the cache, which costs as much as a round.
  static constexpr std::uint64_t rounds_per_idle_visit = 4;

  bool poll(ProgressHook& hook) const {
    const bool was_wanted = hook.poll();
    if (was_wanted) {
      hook.last_wanted_round_ = round_;
    }
    return was_wanted;
  }

  base::List<ProgressHook> active_;
  base::List<ProgressHook> idle_;
  std::uint64_t round_ = 0;
};

}  // namespace weft::pml
