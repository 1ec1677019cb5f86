#include "mpi/io/work_queue.hpp"

#include "base/os/thread.hpp"

namespace weft::io {

WorkQueue::~WorkQueue() {
  if (worker_.joinable()) {
    {
      const std::scoped_lock guard{mutex_};
      ending_ = true;
    }
    changed_.notify_one();
    worker_.join();
  }
}

void WorkQueue::run_until(pml::Progress& progress, const base::Completion& completion) {
  while (!completion.done()) {
    progress.wait_until([&] { return completion.done() || any_waiting(); });
    if (WorkItem* item = take()) {
      progress.lock().without([item] { item->perform(); });
    }
  }
}

void WorkQueue::start_worker() {
  if (!worker_.joinable()) {
    worker_ = base::start_thread_without_signals("weft-io", [this] {
      while (WorkItem* item = wait_for_next()) {
        item->perform();
      }
    });
  }
}

void WorkQueue::WorkItem::perform() noexcept {
  try {
    function();
  } catch (...) {
    error = std::current_exception();
  }
  done.store(true, std::memory_order_release);
}

void WorkQueue::add(WorkItem& item) {
  {
    const std::scoped_lock guard{mutex_};
    waiting_.push_back(item);
  }
  changed_.notify_one();
}

bool WorkQueue::any_waiting() {
  const std::scoped_lock guard{mutex_};
  return !waiting_.empty();
}

WorkQueue::WorkItem* WorkQueue::take() {
  const std::scoped_lock guard{mutex_};
  return waiting_.pop_front();
}

WorkQueue::WorkItem* WorkQueue::wait_for_next() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return ending_ || !waiting_.empty(); });
  return waiting_.pop_front();
}

}  // namespace weft::io
