// Runs an engine's coroutines, and provides the awaitables that they use.
//
// A suspended coroutine is resumed only by Scheduler::run, never from inside the code that woke it.
// So that code may go on using its own containers, and the stack stays shallow.
#pragma once

#include <coroutine>
#include <cstddef>
#include <exception>
#include <utility>

#include "base/async/engine_lock.hpp"
#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"

namespace weft::base {

class Completion;

// Who is running the scheduler. The progress thread never runs a user's code.
enum class Thread { user, progress };

// The base of awaiters: a suspended coroutine, in a list of those that wait for the same thing.
class Waiter : public Link {
 public:
  // Moves the coroutine from the list that it is in to its scheduler's ready queue.
  void wake();

 protected:
  template <class AnyPromise>
  Scheduler& remember(std::coroutine_handle<AnyPromise> coroutine) {
    coroutine_ = coroutine;
    scheduler_ = coroutine.promise().scheduler;
    return *scheduler_;
  }

 private:
  friend class Scheduler;

  std::coroutine_handle<> coroutine_;
  Scheduler* scheduler_ = nullptr;
};

// A waiter on whose behalf the scheduler calls a function.
class PolledWaiter : public Waiter {
 public:
  // Returns whether the coroutine may go on.
  bool attempt() noexcept;

  void await_resume() const {
    if (error_) {
      std::rethrow_exception(error_);
    }
  }

  virtual bool depends_only_on_peers() const { return false; }

 protected:
  ~PolledWaiter() = default;

 private:
  virtual bool perform() = 0;

  std::exception_ptr error_;
};

class Scheduler : Immovable {
 public:
  // While an Activity exists, the progress thread polls the engine for a user who computes. Every
  // task counts as an Activity.
  class Activity : Immovable {
   public:
    explicit Activity(Scheduler& scheduler) : scheduler_{scheduler} { ++scheduler_.activities_; }
    ~Activity() { --scheduler_.activities_; }

   private:
    Scheduler& scheduler_;
  };

  Scheduler() = default;
  ~Scheduler() { abandon_tasks(); }

  // Runs `task` up to its first suspension. Its end, or its error, goes to `completion`.
  void start(Task<> task, Completion& completion);

  // The same for a task that nobody waits for. An error that leaves it ends the process.
  void detach(Task<> task);

  // The same for a task that owns what earlier tasks use, and so is abandoned after them.
  void detach_owner(Task<> task);

  // Resumes every coroutine that can go on, and returns how many there were.
  int run(Thread thread);

  // Destroys the unfinished tasks. Call it before destroying what they refer to.
  // The newest go first, because a task may use the frame of the one that started it.
  void abandon_tasks();

  bool busy() const { return activities_ != 0; }

  // Whether a task waits for something that no packet will announce, and so must be polled.
  bool polling() const { return !conditions_.empty(); }

  // Whether a polled condition may come true while every rank waits, as when GPU work ends.
  bool awaits_outside_work() const;

  EngineLock& lock() { return lock_; }

 private:
  friend class Waiter;
  template <class, bool>
  friend class Until;
  template <class>
  friend class UserCall;

  struct Root;
  struct RootPromise;

  static Root run_root(Scheduler& scheduler, List<RootPromise>& list, Task<> task,
                       Completion* completion);

  EngineLock lock_;
  List<Waiter> ready_;
  List<PolledWaiter> conditions_;
  List<PolledWaiter> user_calls_;
  List<RootPromise> roots_;
  List<RootPromise> owners_;
  std::size_t activities_ = 0;
};

inline void Waiter::wake() {
  unlink();
  scheduler_->ready_.push_back(*this);
}

class [[nodiscard]] Yield final : public Waiter {
 public:
  bool await_ready() const { return false; }

  template <class AnyPromise>
  void await_suspend(std::coroutine_handle<AnyPromise> coroutine) {
    remember(coroutine);
    wake();
  }

  void await_resume() const {}
};

// `co_await yield()` lets the packets that have arrived and the other ready tasks go first.
inline Yield yield() {
  return {};
}

template <class Condition, bool only_peers = false>
class [[nodiscard]] Until final : public PolledWaiter {
 public:
  explicit Until(Condition condition) : condition_{std::move(condition)} {}

  bool await_ready() { return condition_(); }

  template <class AnyPromise>
  void await_suspend(std::coroutine_handle<AnyPromise> coroutine) {
    remember(coroutine).conditions_.push_back(*this);
  }

  bool depends_only_on_peers() const override { return only_peers; }

 private:
  bool perform() override { return condition_(); }

  Condition condition_;
};

// `co_await until(condition)` tests the condition once in each round of progress until it holds.
// It suits flags that another process or a GPU writes. The condition may throw.
template <class Condition>
Until<Condition> until(Condition condition) {
  return Until<Condition>{std::move(condition)};
}

// The same for a condition that only some rank's own progress or MPI call can bring about, and
// whose test changes nothing when it fails. Unlike `until`, it can be part of a proved deadlock.
template <class Condition>
Until<Condition, true> until_peers(Condition condition) {
  return Until<Condition, true>{std::move(condition)};
}

template <class Function>
class [[nodiscard]] UserCall final : public PolledWaiter {
 public:
  explicit UserCall(Function function) : function_{std::move(function)} {}

  bool await_ready() const { return false; }

  template <class AnyPromise>
  void await_suspend(std::coroutine_handle<AnyPromise> coroutine) {
    remember(coroutine).user_calls_.push_back(*this);
  }

 private:
  bool perform() override {
    function_();
    return true;
  }

  Function function_;
};

// `co_await call_user(function)` runs a user's callback on a user's thread, without the lock.
template <class Function>
UserCall<Function> call_user(Function function) {
  return UserCall<Function>{std::move(function)};
}

}  // namespace weft::base
