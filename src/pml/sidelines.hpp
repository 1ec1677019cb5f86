// Work that a rank does for others if a user's thread comes by, but that they can do without. So
// the helper thread is not kept polling for it.
#pragma once

#include <cstdint>
#include <utility>

#include "base/list.hpp"

namespace weft::pml {

// It is attended until it is destroyed.
class Sideline : public base::Link {
 public:
  // Returns whether it has been wanted since the last call, even if that work is gone by now.
  virtual bool attend() = 0;

 protected:
  ~Sideline() = default;

 private:
  friend class Sidelines;

  std::uint64_t last_wanted_round_ = 0;
};

// A round attends those that have been wanted lately, and one of the others at most. So its cost
// does not grow with the number of idle ones.
class Sidelines {
 public:
  void add(Sideline& sideline) { idle_.push_back(sideline); }

  // One round. Returns whether any was wanted.
  bool attend() {
    if (active_.empty() && idle_.empty()) [[likely]] {
      return false;
    }
    ++round_;
    bool any_was_wanted = false;
    for (Sideline* next = active_.first(); next != nullptr;) {
      Sideline& sideline = *std::exchange(next, active_.after(*next));
      if (attend(sideline)) {
        any_was_wanted = true;
      } else if (round_ - sideline.last_wanted_round_ > rounds_until_idle) {
        sideline.unlink();
        idle_.push_back(sideline);
      }
    }
    if (round_ % rounds_per_idle_visit == 0 && !idle_.empty()) {
      Sideline& sideline = *idle_.pop_front();
      const bool was_wanted = attend(sideline);
      (was_wanted ? active_ : idle_).push_back(sideline);
      any_was_wanted = any_was_wanted || was_wanted;
    }
    return any_was_wanted;
  }

 private:
  // Some tens of microseconds of waiting, which spans the gaps in a series of accesses.
  static constexpr std::uint64_t rounds_until_idle = 1024;

  // A visit to one of many idle sidelines misses the cache, which costs as much as a round.
  static constexpr std::uint64_t rounds_per_idle_visit = 4;

  bool attend(Sideline& sideline) const {
    const bool was_wanted = sideline.attend();
    if (was_wanted) {
      sideline.last_wanted_round_ = round_;
    }
    return was_wanted;
  }

  base::List<Sideline> active_;
  base::List<Sideline> idle_;
  std::uint64_t round_ = 0;
};

}  // namespace weft::pml
