// System calls that tasks queue, to be made without the engine's lock.
//
// A blocking call has a queue of its own, which the waiting thread runs. Nonblocking operations
// share a queue that has a thread. The tasks are the same code either way.
#pragma once

#include <atomic>
#include <exception>
#include <functional>

#include "base/async/completion.hpp"
#include "base/async/external_wait.hpp"
#include "base/async/scheduler.hpp"
#include "base/async/task.hpp"
#include "base/os/work_queue.hpp"
#include "pml/progress/progress.hpp"

namespace weft::io {

class WorkQueue : public base::WorkQueue {
 public:
  // Ends when `function` has run, and throws what it threw. The task must not be abandoned.
  template <class Function>
  base::Task<> run(Function function) {
    const base::ExternalWait external_wait{base::ExternalWait::file_work};
    std::exception_ptr error;
    std::atomic<bool> done{false};
    const auto work = [&] {
      try {
        function();
      } catch (...) {
        error = std::current_exception();
      }
      done.store(true, std::memory_order_release);
    };
    add(std::cref(work));
    co_await base::until([&done] { return done.load(std::memory_order_acquire); });
    if (error) {
      std::rethrow_exception(error);
    }
  }

  // For a queue without a thread: runs its work, and makes progress, until `completion` is done.
  void run_until(pml::Progress& progress, const base::Completion& completion) {
    while (!completion.done()) {
      progress.wait_until([&] { return completion.done() || is_busy(); });
      if (is_busy()) {
        progress.lock().without([this] { run_next(); });
      }
    }
  }
};

}  // namespace weft::io
