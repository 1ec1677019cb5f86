#include "pml/progress.hpp"

#include <sched.h>

#include "base/cpu.hpp"
#include "base/log.hpp"
#include "base/slow_path.hpp"
#include "pml/helper_thread.hpp"

namespace weft::pml {
namespace {

// About 100 us of spinning. Even a rank with a core of its own then lets the helper thread, or a
// process that we know nothing about, have it.
constexpr std::uint32_t idle_rounds_per_yield = 2048;

}  // namespace

Progress::Progress(base::Scheduler& scheduler, bool use_helper_thread)
    : scheduler_{scheduler}, use_helper_thread_{use_helper_thread} {}

Progress::~Progress() = default;

void Progress::poll() {
  user_rounds_.store(user_rounds_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  if (advance(base::Thread::user) != 0) {
    idle_rounds_ = 0;
  } else {
    rest();
  }
  lock().share();
}

int Progress::advance(base::Thread thread) noexcept {
  try {
    int events = 0;
    for (btl::Transport* transport : transports_) {
      events += transport->progress();
    }
    return events + scheduler_.run(thread);
  } catch (...) {
    // An operation's errors go to its request. This one has lost a packet, and belongs to none.
    base::end_process(base::current_error().what());
  }
}

void Progress::rest() {
  if (cores_are_shared_ || ++idle_rounds_ % idle_rounds_per_yield == 0) {
    lock().without(sched_yield);
  } else {
    base::relax_cpu();
  }
}

void Progress::ask_for_help() noexcept {
  if (helper_) {
    helper_->keep_awake();
  } else if (use_helper_thread_) {
    try {
      helper_ = std::make_unique<HelperThread>(*this);
    } catch (...) {
      use_helper_thread_ = false;
      base::announce(base::SlowPath::no_helper_thread,
                     "operations advance only inside MPI calls, for want of a helper thread: {}",
                     base::current_error().what());
    }
  }
}

void Progress::stop_helper() {
  use_helper_thread_ = false;
  std::unique_ptr<HelperThread> helper = std::move(helper_);
  lock().without([&] { helper.reset(); });
}

}  // namespace weft::pml
