// A lock in shared memory that is held for the length of one access.
#pragma once

#include <atomic>
#include <mutex>

#include "pml/progress/progress.hpp"

namespace weft::rma {

class SpinLock {
 public:
  bool try_lock() {
    return !held_.load(std::memory_order_relaxed) &&
           !held_.exchange(true, std::memory_order_acquire);
  }

  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_;
};

// Makes progress between its attempts.
inline std::unique_lock<SpinLock> wait_for(SpinLock& spin_lock, pml::Progress& progress) {
  progress.wait_until([&] { return spin_lock.try_lock(); });
  return {spin_lock, std::adopt_lock};
}

}  // namespace weft::rma
