#include "io/chores.hpp"

#include "base/thread.hpp"

namespace weft::io {

Chores::~Chores() {
  if (worker_.joinable()) {
    {
      const std::scoped_lock guard{mutex_};
      ending_ = true;
    }
    changed_.notify_one();
    worker_.join();
  }
}

void Chores::attend(pml::Progress& progress, const base::Completion& completion) {
  while (!completion.done()) {
    progress.wait_until([&] { return completion.done() || any_waiting(); });
    if (Chore* chore = take()) {
      progress.lock().without([chore] { chore->perform(); });
    }
  }
}

void Chores::start_worker() {
  if (!worker_.joinable()) {
    worker_ = base::start_quiet_thread("weft-io", [this] {
      while (Chore* chore = wait_for_next()) {
        chore->perform();
      }
    });
  }
}

void Chores::Chore::perform() noexcept {
  try {
    function();
  } catch (...) {
    error = std::current_exception();
  }
  done.store(true, std::memory_order_release);
}

void Chores::add(Chore& chore) {
  {
    const std::scoped_lock guard{mutex_};
    waiting_.push_back(chore);
  }
  changed_.notify_one();
}

bool Chores::any_waiting() {
  const std::scoped_lock guard{mutex_};
  return !waiting_.empty();
}

Chores::Chore* Chores::take() {
  const std::scoped_lock guard{mutex_};
  return waiting_.pop_front();
}

Chores::Chore* Chores::wait_for_next() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return ending_ || !waiting_.empty(); });
  return waiting_.pop_front();
}

}  // namespace weft::io
