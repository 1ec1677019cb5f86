// System calls that tasks hand over, to be made without the engine's lock.
//
// The thread that waits in a blocking call does that call's chores itself, and a worker thread does
// those of nonblocking operations. Either way the tasks have one text.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "base/async/completion.hpp"
#include "base/async/external_wait.hpp"
#include "base/async/scheduler.hpp"
#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"
#include "pml/progress/progress.hpp"

namespace weft::io {

class WorkQueue : base::Immovable {
 public:
  WorkQueue() = default;
  ~WorkQueue();

  // Ends when `function` has run, and throws what it threw. The task must not be abandoned.
  template <class Function>
  base::Task<> run(Function function) {
    const base::ExternalWait external_wait{base::ExternalWait::file_work};
    WorkItem item;
    item.function = std::ref(function);
    add(item);
    co_await base::until([&item] { return item.done.load(std::memory_order_acquire); });
    if (item.error) {
      std::rethrow_exception(item.error);
    }
  }

  // Does the chores on this thread, and makes progress, until `completion` is done.
  void run_until(pml::Progress& progress, const base::Completion& completion);

  // Has a thread of their own do them from now on.
  void start_worker();

 private:
  struct WorkItem : base::Link {
    void perform() noexcept;

    std::function<void()> function;
    std::exception_ptr error;
    std::atomic<bool> done{false};
  };

  void add(WorkItem& item);
  bool any_waiting();
  WorkItem* take();
  WorkItem* wait_for_next();

  std::mutex mutex_;
  std::condition_variable changed_;
  base::List<WorkItem> waiting_;
  bool ending_ = false;
  std::thread worker_;
};

}  // namespace weft::io
