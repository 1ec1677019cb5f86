// Functions that one thread hands to another, which runs them in the order in which they came.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "base/cpu.hpp"
#include "base/immovable.hpp"

namespace weft::base {

// Any thread may add work, but only one runs it: the queue's own, or else a caller of run_next().
class WorkQueue : Immovable {
 public:
  WorkQueue() = default;
  ~WorkQueue();  // The queue's thread first runs what is left.

  // Does nothing if the queue has its thread already.
  void start_thread(const char* name);

  // `work` must not throw.
  void add(std::function<void()> work);

  // Whether any work is waiting or running.
  bool is_busy() const { return is_busy_.load(std::memory_order_acquire); }

  // Waits for work and runs it. Returns false if the queue is being destroyed and has none.
  bool run_next();

  void wait_until_idle();
  void wait_until_idle(Nanoseconds timeout);

 private:
  std::atomic<bool> is_busy_{false};
  std::thread thread_;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::list<std::function<void()>> items_;  // The first stays while it runs.
  bool is_ending_ = false;
};

}  // namespace weft::base
