#include "base/os/work_queue.hpp"

#include <chrono>
#include <utility>

#include "base/os/thread.hpp"

namespace weft::base {

WorkQueue::~WorkQueue() {
  if (thread_.joinable()) {
    {
      const std::scoped_lock guard{mutex_};
      is_ending_ = true;
    }
    changed_.notify_all();
    thread_.join();
  }
}

void WorkQueue::start_thread(const char* name) {
  if (!thread_.joinable()) {
    thread_ = start_thread_without_signals(name, [this] {
      while (run_next()) {
      }
    });
  }
}

void WorkQueue::add(std::function<void()> work) {
  {
    const std::scoped_lock guard{mutex_};
    items_.push_back(std::move(work));
    is_busy_.store(true, std::memory_order_release);
  }
  changed_.notify_all();
}

bool WorkQueue::run_next() {
  std::unique_lock guard{mutex_};
  changed_.wait(guard, [this] { return is_ending_ || !items_.empty(); });
  if (items_.empty()) {
    return false;
  }
  const std::function<void()>& work = items_.front();
  guard.unlock();
  work();
  guard.lock();
  items_.pop_front();
  is_busy_.store(!items_.empty(), std::memory_order_release);
  changed_.notify_all();
  return true;
}

void WorkQueue::wait_until_idle() {
  std::unique_lock guard{mutex_};
  changed_.wait(guard, [this] { return items_.empty(); });
}

void WorkQueue::wait_until_idle(Nanoseconds timeout) {
  std::unique_lock guard{mutex_};
  changed_.wait_for(guard, std::chrono::nanoseconds{timeout}, [this] { return items_.empty(); });
}

}  // namespace weft::base
