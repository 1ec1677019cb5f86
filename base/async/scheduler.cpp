#include "base/async/scheduler.hpp"

#include "base/async/completion.hpp"
#include "base/error.hpp"
#include "base/log.hpp"

namespace weft::base {

// The outermost frame of a task. It starts at once and frees itself at its end.
struct Scheduler::Root {
  using promise_type = RootPromise;
};

struct Scheduler::RootPromise : Promise, Link {
  RootPromise(Scheduler& owner, List<RootPromise>& list, Task<>& /*task*/,
              Completion* /*completion*/)
      : activity{owner} {
    scheduler = &owner;
    list.push_back(*this);
  }

  Root get_return_object() { return {}; }
  std::suspend_never initial_suspend() noexcept { return {}; }
  std::suspend_never final_suspend() noexcept { return {}; }
  void return_void() {}

  [[noreturn]] void unhandled_exception() { end_process(current_error().what()); }

  Activity activity;
};

bool PolledWaiter::attempt() noexcept {
  try {
    return perform();
  } catch (...) {
    error_ = std::current_exception();
    return true;
  }
}

Scheduler::Root Scheduler::run_root(Scheduler& /*scheduler*/, List<RootPromise>& /*list*/,
                                    Task<> task, Completion* completion) {
  try {
    // The task's frame must be gone before the completion lets its owner free what it refers to.
    Task<> running = std::move(task);
    co_await running;
  } catch (...) {
    if (completion == nullptr) {
      throw;
    }
    completion->set_error(current_error());
  }
  if (completion != nullptr) {
    completion->finish();
  }
}

void Scheduler::start(Task<> task, Completion& completion) {
  run_root(*this, roots_, std::move(task), &completion);
}

void Scheduler::detach(Task<> task) {
  run_root(*this, roots_, std::move(task), nullptr);
}

void Scheduler::detach_owner(Task<> task) {
  run_root(*this, owners_, std::move(task), nullptr);
}

int Scheduler::run(Thread thread) {
  for (PolledWaiter* polled_waiter = conditions_.first(); polled_waiter != nullptr;) {
    PolledWaiter* current = std::exchange(polled_waiter, conditions_.after(*polled_waiter));
    if (current->attempt()) {
      current->wake();
    }
  }
  while (thread == Thread::user && !user_calls_.empty()) {
    PolledWaiter* call = user_calls_.pop_front();
    lock_.without([call] { call->attempt(); });
    call->wake();
  }
  int resumed = 0;
  while (const Waiter* waiter = ready_.pop_front()) {
    waiter->coroutine_.resume();
    ++resumed;
  }
  return resumed;
}

bool Scheduler::awaits_outside_work() const {
  const PolledWaiter* polled_waiter = conditions_.first();
  while (polled_waiter != nullptr && polled_waiter->depends_only_on_peers()) {
    polled_waiter = conditions_.after(*polled_waiter);
  }
  return polled_waiter != nullptr;
}

void Scheduler::abandon_tasks() {
  for (const List<RootPromise>* list : {&roots_, &owners_}) {
    while (RootPromise* root = list->last()) {
      std::coroutine_handle<RootPromise>::from_promise(*root).destroy();
    }
  }
}

}  // namespace weft::base
