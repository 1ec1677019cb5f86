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

#include "base/completion.hpp"
#include "base/excuse.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"
#include "base/scheduler.hpp"
#include "base/task.hpp"
#include "pml/progress.hpp"

namespace weft::io {

class Chores : base::Immovable {
 public:
  Chores() = default;
  ~Chores();

  // Ends when `function` has run, and throws what it threw. The task must not be abandoned.
  template <class Function>
  base::Task<> run(Function function) {
    const base::Excuse excuse{base::Excuse::file_work};
    Chore chore;
    chore.function = std::ref(function);
    add(chore);
    co_await base::until([&chore] { return chore.done.load(std::memory_order_acquire); });
    if (chore.error) {
      std::rethrow_exception(chore.error);
    }
  }

  // Does the chores on this thread, and makes progress, until `completion` is done.
  void attend(pml::Progress& progress, const base::Completion& completion);

  // Has a thread of their own do them from now on.
  void start_worker();

 private:
  struct Chore : base::Link {
    void perform() noexcept;

    std::function<void()> function;
    std::exception_ptr error;
    std::atomic<bool> done{false};
  };

  void add(Chore& chore);
  bool any_waiting();
  Chore* take();
  Chore* wait_for_next();

  std::mutex mutex_;
  std::condition_variable changed_;
  base::List<Chore> waiting_;
  bool ending_ = false;
  std::thread worker_;
};

}  // namespace weft::io
