#include "gpu/sweeper.hpp"

#include <algorithm>
#include <ctime>
#include <exception>

#include "base/os/thread.hpp"

namespace weft::gpu {
namespace {

// Between these bounds, sweeps take a hundredth of the time.
constexpr base::Nanoseconds shortest_sweep_interval = 10 * base::millisecond;
constexpr base::Nanoseconds longest_sweep_interval = 200 * base::millisecond;
constexpr int interval_per_duration = 100;

}  // namespace

// Every MPI call asks, so this reads the clock that is a few milliseconds behind, and quicker.
bool Sweeper::is_due() const {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const base::Nanoseconds now = time.tv_sec * base::second + time.tv_nsec;
  return now >= next_ && (now >= next_on_library_thread_ || !base::is_library_thread());
}

void Sweeper::run() noexcept {
  const base::Nanoseconds start = base::now();
  for (Client* client = clients_.first(); client != nullptr;) {
    bool needs_more = true;
    try {
      needs_more = client->sweep();
    } catch (const std::exception&) {
      // No call is there to report it to. An operation on that context meets the same fault.
    }
    Client* const next = clients_.after(*client);
    if (!needs_more) {
      client->unlink();
    }
    client = next;
  }
  const base::Nanoseconds end = base::now();
  next_on_library_thread_ = end + std::clamp(interval_per_duration * (end - start),
                                             shortest_sweep_interval, longest_sweep_interval);
  if (!base::is_library_thread()) {
    next_ = next_on_library_thread_;
  }
}

}  // namespace weft::gpu
