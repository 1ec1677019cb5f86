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
constexpr std::uint64_t idle_rounds_per_yield = 2048;

// A round that yields can take a whole time slice of another process.
constexpr std::uint64_t yielding_rounds_per_look = 16;

}  // namespace

Progress::Progress(base::Scheduler& scheduler, bool use_helper_thread)
    : scheduler_{scheduler},
      rounds_per_look_{idle_rounds_per_yield},
      use_helper_thread_{use_helper_thread} {}

Progress::~Progress() = default;

void Progress::set_cores_are_shared(bool shared) {
  cores_are_shared_ = shared;
  rounds_per_look_ = shared ? yielding_rounds_per_look : idle_rounds_per_yield;
  idle_rounds_ = 0;
}

// The program may send between two waits, so each begins and ends a spell of the lookout's.
void Progress::wait_long(const char* call, const std::function<bool()>& condition,
                         hang::Describe describe) {
  hang::Wait wait{call, std::move(describe)};
  lookout_.add(wait);
  idle_rounds_ = 0;
  while (!condition()) {
    take_turn(true);
  }
  idle_rounds_ = 0;
}

void Progress::take_turn(bool is_blocked) {
  user_rounds_.store(user_rounds_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  if (sidelines_.attend()) {
    idle_rounds_ = 0;
  }
  if (advance(base::Thread::user) == 0) {
    rest(is_blocked);
  }
  lock().share();
}

int Progress::advance(base::Thread thread) noexcept {
  try {
    int events = 0;
    for (btl::Transport* transport : transports_) {
      events += transport->progress();
    }
    if (scheduler_.busy()) {
      events += scheduler_.run(thread);
    }
    if (events != 0) {
      idle_rounds_ = 0;
    }
    return events;
  } catch (...) {
    // An operation's errors go to its request. This one has lost a packet, and belongs to none.
    base::end_process(base::current_error().what());
  }
}

void Progress::rest(bool is_blocked) {
  const bool is_time_to_look = (++idle_rounds_ & (rounds_per_look_ - 1)) == 0;
  if (is_time_to_look) {
    lookout_.look(idle_rounds_ == rounds_per_look_, is_blocked);
    if (idle_check_) {
      idle_check_();
    }
  }
  if (lookout_.is_asked()) [[unlikely]] {
    lookout_.answer(is_blocked, is_time_to_look);
  }
  if (cores_are_shared_ || is_time_to_look) {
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

bool Progress::start_helper() {
  ask_for_help();
  return helper_ != nullptr;
}

// The caller may block in CUDA until the helper has done its part, and so cannot leave the waking
// of a parked helper to the end of its Call.
void Progress::hurry() {
  ask_for_help();
  if (helper_can_spin()) {
    helper_->hurry();
  }
}

bool Progress::helper_can_spin() const {
  return helper_ && helper_->has_processor_to_spare() && !cores_are_shared_;
}

// The launcher's barrier yields in every round.
void Progress::begin_finalizing() {
  set_cores_are_shared(true);
  lookout_.add(hang::finalizing);
}

void Progress::stop_helper() {
  use_helper_thread_ = false;
  std::unique_ptr<HelperThread> helper = std::move(helper_);
  lock().without([&] { helper.reset(); });
}

}  // namespace weft::pml
