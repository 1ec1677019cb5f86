// The thread that runs the progress loop while the user computes.
#pragma once

#include <poll.h>

#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "base/os/descriptor.hpp"

namespace weft::pml {

class Progress;

// Waking a thread costs more than a small message, so the user's thread almost never does. The
// progress thread wakes on a timer instead, polls only if the user has stopped polling, and stops
// the timer once no MPI call has needed it for a while.
class ProgressThread : base::Immovable {
 public:
  // Construct it with the engine's lock held, and destroy it without.
  explicit ProgressThread(Progress& progress);
  ~ProgressThread();

  // Says that an MPI call is leaving work behind. Call it with the lock held.
  void keep_awake() {
    is_needed_.store(true, std::memory_order_relaxed);
    if (parked_) {
      parked_ = false;
      wake();
    }
  }

  // Whether the thread will wake by itself. Ask with the lock held.
  bool will_sweep() const { return !parked_ || sweeps_while_parked_; }

  // The thread spins until these requests have stopped for a while. Call it with the lock held.
  void request_spin() {
    if (spin_mode_.exchange(SpinMode::requested) == SpinMode::none) {
      wake();
    }
  }

  // Whether it may run on another CPU than the program's thread.
  bool has_spare_cpu() const { return has_spare_cpu_; }

 private:
  enum class SpinMode { none, expiring, requested };

  void run();
  void spin_while_requested();
  base::Nanoseconds try_progress();
  std::optional<base::Nanoseconds> try_to_park(base::Nanoseconds pause);
  void sleep(std::optional<base::Nanoseconds> limit);
  void wake() const;

  Progress& progress_;
  base::Descriptor wakeup_event_;
  std::vector<pollfd> doorbells_;
  std::atomic<bool> is_needed_{true};
  std::atomic<bool> stopping_{false};
  std::atomic<SpinMode> spin_mode_{SpinMode::none};
  bool has_spare_cpu_;
  bool parked_ = false;  // Under the lock, as is the next.
  bool sweeps_while_parked_ = false;
  std::thread thread_;
};

}  // namespace weft::pml
