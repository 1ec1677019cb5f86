// A lock in shared memory that is held for the length of one access.
#pragma once

#include <atomic>
#include <mutex>

#include "pml/progress.hpp"

namespace weft::rma {

class Latch {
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
inline std::unique_lock<Latch> wait_for(Latch& latch, pml::Progress& progress) {
  progress.wait_until([&] { return latch.try_lock(); });
  return {latch, std::adopt_lock};
}

}  // namespace weft::rma
