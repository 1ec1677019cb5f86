// The coroutine type in which all asynchronous work is written.
//
// A Task starts when it is awaited, or handed to a Scheduler or a TaskGroup. It runs inline, and
// its caller suspends only if it does. An exception passes to whoever awaits it.
//
// A coroutine's frame holds references as references: pass by value whatever the caller does not
// keep alive until the task ends. g++ 12 miscompiles two things, so give an argument that owns
// something a name before the `co_await`, and never await inside a `?:`.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/block_pool.hpp"

namespace weft::base {

class Scheduler;

// What every coroutine's promise has.
struct Promise : Pooled {
  Scheduler* scheduler = nullptr;
};

namespace detail {

template <class Result>
struct ResultSlot {
  std::optional<Result> result;

  void return_value(Result value) { result.emplace(std::move(value)); }
  Result take() { return std::move(result).value(); }
};

template <>
struct ResultSlot<void> {
  void return_void() {}
  void take() {}
};

struct ResumeCaller : std::suspend_always {
  template <class TaskPromise>
  std::coroutine_handle<> await_suspend(std::coroutine_handle<TaskPromise> task) noexcept {
    return task.promise().caller;
  }
};

}  // namespace detail

template <class Result = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : Promise, detail::ResultSlot<Result> {
    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;

    Task get_return_object() { return Task{Handle::from_promise(*this)}; }
    std::suspend_always initial_suspend() noexcept { return {}; }
    detail::ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() { error = std::current_exception(); }
  };

  Task(Task&& other) noexcept : handle_{std::exchange(other.handle_, {})} {}

  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }

  ~Task() {
    if (handle_) {
      handle_.destroy();
    }
  }

  bool await_ready() const { return false; }

  template <class CallerPromise>
  bool await_suspend(std::coroutine_handle<CallerPromise> caller) {
    handle_.promise().scheduler = caller.promise().scheduler;
    handle_.resume();
    if (handle_.done()) {
      return false;
    }
    handle_.promise().caller = caller;
    return true;
  }

  Result await_resume() {
    if (handle_.promise().error) {
      std::rethrow_exception(handle_.promise().error);
    }
    return handle_.promise().take();
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Task(Handle handle) : handle_{handle} {}

  Handle handle_;
};

}  // namespace weft::base
