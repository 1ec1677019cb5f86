#include "pml/helper_thread.hpp"

#include <sched.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <mutex>

#include "base/thread.hpp"
#include "pml/progress.hpp"

namespace weft::pml {
namespace {

// How often the helper checks on a user who is polling; each check costs that core about 5 us.
constexpr base::Nanoseconds glance_interval = base::millisecond;

// How often it polls for the GPU and for room in a ring, neither of which rings a doorbell.
constexpr base::Nanoseconds polling_interval = 50 * base::microsecond;

// How long a missed doorbell can delay a packet.
constexpr base::Nanoseconds doorbell_time_out = 5 * base::millisecond;

// It parks when nobody has asked for it for this long.
constexpr base::Nanoseconds patience = 100 * base::millisecond;

// It spins for one to two of these after being hurried. A polling interval is then 1% of the wait.
constexpr base::Nanoseconds haste_interval = 10 * base::millisecond;

// Between two rounds of spinning, so that a user's thread can get the lock.
constexpr int relaxations_per_round = 2;

bool may_use_several_processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) > 1;
}

}  // namespace

HelperThread::HelperThread(Progress& progress)
    : progress_{progress},
      alarm_{base::Descriptor::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")},
      has_processor_to_spare_{may_use_several_processors()} {
  if (!progress_.lock().enabled()) {
    progress_.lock().enable();
  }
  thread_ = base::start_quiet_thread("weft-progress", [this] { run(); });
}

HelperThread::~HelperThread() {
  stopping_.store(true);
  wake();
  thread_.join();
}

void HelperThread::run() {
  std::uint32_t rounds_seen = progress_.user_rounds_.load(std::memory_order_relaxed);
  base::Nanoseconds last_asked = base::now();
  std::optional<base::Nanoseconds> pause = glance_interval;
  for (sleep(pause); !stopping_.load(); sleep(pause)) {
    spin_while_hurried();
    const std::uint32_t rounds = progress_.user_rounds_.load(std::memory_order_relaxed);
    const bool user_is_polling = std::exchange(rounds_seen, rounds) != rounds;
    pause = user_is_polling ? glance_interval : take_over();
    if (progress_.vigils_.load(std::memory_order_relaxed) != 0) {
      pause = std::min(*pause, polling_interval);
    }

    if (asked_.exchange(false, std::memory_order_relaxed)) {
      last_asked = base::now();
    } else if (base::now() - last_asked > patience) {
      last_asked = base::now();
      if (try_to_park()) {
        pause.reset();
      }
    }
  }
}

void HelperThread::spin_while_hurried() {
  while (haste_.load() != Haste::none && !stopping_.load()) {
    haste_.store(Haste::fading);
    const base::Nanoseconds end = base::now() + haste_interval;
    while (base::now() < end && !stopping_.load()) {
      if (const std::unique_lock lock{progress_.lock(), std::try_to_lock}) {
        progress_.advance(base::Thread::helper);
      }
      for (int relaxation = 0; relaxation < relaxations_per_round; ++relaxation) {
        base::relax_cpu();
      }
    }
    Haste unchanged = Haste::fading;
    haste_.compare_exchange_strong(unchanged, Haste::none);
  }
}

// Returns how long to sleep.
base::Nanoseconds HelperThread::take_over() {
  const std::unique_lock lock{progress_.lock(), std::try_to_lock};
  if (!lock || !progress_.scheduler_.busy()) {
    return glance_interval;
  }
  if (progress_.advance(base::Thread::helper) != 0) {
    return 0;
  }
  if (progress_.scheduler_.polling()) {
    return polling_interval;
  }
  for (btl::Transport* transport : progress_.transports_) {
    const std::optional<int> doorbell = transport->arm_doorbell();
    if (!doorbell) {
      return 0;
    }
    doorbells_.push_back({.fd = *doorbell, .events = POLLIN});
  }
  return doorbell_time_out;
}

bool HelperThread::try_to_park() {
  const std::lock_guard lock{progress_.lock()};
  parked_ = !progress_.scheduler_.busy();
  return parked_;
}

void HelperThread::sleep(std::optional<base::Nanoseconds> limit) {
  doorbells_.push_back({.fd = alarm_.number(), .events = POLLIN});
  const timespec time_out{.tv_sec = 0, .tv_nsec = limit.value_or(0)};
  ppoll(doorbells_.data(), doorbells_.size(), limit ? &time_out : nullptr, nullptr);
  if (doorbells_.back().revents != 0) {
    eventfd_t rings = 0;
    eventfd_read(alarm_.number(), &rings);
  }
  doorbells_.clear();
}

void HelperThread::wake() const {
  eventfd_write(alarm_.number(), 1);
}

}  // namespace weft::pml
