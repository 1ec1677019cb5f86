// The one lock around an engine's state. It costs nothing until a second thread can enter.
#pragma once

#include <atomic>

#include "base/immovable.hpp"

namespace weft::base {

class EngineLock : Immovable {
 public:
  // Turns locking on. The caller is the only thread inside the engine, and now holds the lock.
  void enable();
  bool enabled() const { return enabled_.load(std::memory_order_relaxed); }

  void lock() {
    if (enabled() && !try_lock()) {
      wait_for_lock();
    }
  }

  void unlock() { held_.store(false, std::memory_order_release); }
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }

  // Lets in the threads that are waiting for the lock, if there are any.
  void share() {
    if (waiting_.load(std::memory_order_relaxed) != 0) {
      yield_to_waiters();
    }
  }

  // Calls `function` with the lock released, as every user callback must be.
  template <class Function>
  decltype(auto) without(Function&& function) {
    const Released released{*this};
    return function();
  }

 private:
  class Released : Immovable {
   public:
    explicit Released(EngineLock& lock) : lock_{lock} { lock_.unlock(); }
    ~Released() { lock_.lock(); }

   private:
    EngineLock& lock_;
  };

  void wait_for_lock();
  void yield_to_waiters();

  std::atomic<bool> enabled_{false};
  std::atomic<bool> held_{false};
  std::atomic<int> waiting_{0};
};

}  // namespace weft::base
