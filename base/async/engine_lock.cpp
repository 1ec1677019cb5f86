#include "base/async/engine_lock.hpp"

#include <sched.h>

#include "base/cpu.hpp"

namespace weft::base {
namespace {

// About as long as a holder that is running keeps the lock.
constexpr int spins_before_yield = 64;

}  // namespace

void EngineLock::enable() {
  held_.store(true, std::memory_order_relaxed);
  enabled_.store(true, std::memory_order_relaxed);
}

void EngineLock::wait_for_lock() {
  waiting_.fetch_add(1, std::memory_order_relaxed);
  int spins = 0;
  while (held_.load(std::memory_order_relaxed) || !try_lock()) {
    if (spins < spins_before_yield) {
      ++spins;
      relax_cpu();
    } else {
      sched_yield();
    }
  }
  waiting_.fetch_sub(1, std::memory_order_relaxed);
}

void EngineLock::yield_to_waiters() {
  without(sched_yield);
}

}  // namespace weft::base
