#include "diag/profile/counters.hpp"

#include <algorithm>
#include <mutex>

namespace weft::profile {
namespace {

using base::Nanoseconds;

struct PathState {
  Totals totals;
  int active_transfers = 0;
  Nanoseconds busy_since = 0;
};

struct Counters {
  std::mutex lock;
  std::vector<Totals> calls{call_names().size()};
  std::array<PathState, path_count> paths;
  std::vector<Nanoseconds> waiting;
  std::size_t own_rank = 0;
  Nanoseconds in_calls = 0;
  int open_calls = 0;
  Nanoseconds silent_since = 0;

  PathState& operator[](Path path) { return paths[static_cast<std::size_t>(path)]; }
};

// Holds the lock for as long as it lives.
class LockedCounters {
 public:
  Counters* operator->() const { return &of_process(); }
  Counters& operator*() const { return of_process(); }

 private:
  // They are never destroyed, because exit handlers may call MPI.
  static Counters& of_process() {
    static auto* const counters = new Counters;
    return *counters;
  }

  std::scoped_lock<std::mutex> guard_{of_process().lock};
};

template <class Values>
void subtract(Values& values, const Values& earlier) {
  for (std::size_t index = 0; index < earlier.size(); ++index) {
    values[index] -= earlier[index];
  }
}

}  // namespace

Totals& Totals::operator+=(const Totals& more) {
  count += more.count;
  bytes += more.bytes;
  time += more.time;
  return *this;
}

Totals& Totals::operator-=(const Totals& earlier) {
  count -= earlier.count;
  bytes -= earlier.bytes;
  time -= earlier.time;
  return *this;
}

Totals totals_of(Call call) {
  const LockedCounters counters;
  return counters->calls[static_cast<std::size_t>(call)];
}

Totals totals_of(Path path) {
  const LockedCounters counters;
  return (*counters)[path].totals;
}

std::vector<Nanoseconds> waiting_times() {
  const LockedCounters counters;
  return counters->waiting;
}

Snapshot Snapshot::take() {
  const LockedCounters counters;
  Snapshot snapshot{.elapsed = base::now(),
                    .in_calls = counters->in_calls,
                    .calls = counters->calls,
                    .waiting = counters->waiting};
  std::ranges::transform(counters->paths, snapshot.paths.begin(), &PathState::totals);
  return snapshot;
}

Snapshot Snapshot::since(const Snapshot& earlier) const {
  Snapshot gain = *this;
  gain.elapsed -= earlier.elapsed;
  gain.in_calls -= earlier.in_calls;
  subtract(gain.calls, earlier.calls);
  subtract(gain.paths, earlier.paths);
  subtract(gain.waiting, earlier.waiting);
  return gain;
}

void count_entry(Nanoseconds now) {
  const LockedCounters counters;
  if (counters->open_calls++ == 0) {
    counters->silent_since = now;
  }
}

void count_exit(Call call, std::size_t bytes, Nanoseconds time, bool outermost) {
  const LockedCounters counters;
  --counters->open_calls;
  counters->calls[static_cast<std::size_t>(call)] += {.count = 1, .bytes = bytes, .time = time};
  counters->in_calls += outermost ? time : 0;
}

void join_job(std::size_t rank, std::size_t ranks) {
  const LockedCounters counters;
  counters->own_rank = rank;
  counters->waiting.resize(std::max(counters->waiting.size(), ranks));
}

void note_waiting_for(std::size_t peer) {
  const LockedCounters counters;
  if (counters->open_calls == 0 || peer == counters->own_rank) {
    return;
  }
  const Nanoseconds now = base::now();
  counters->waiting.resize(std::max(counters->waiting.size(), peer + 1));
  counters->waiting[peer] += now - counters->silent_since;
  counters->silent_since = now;
}

void TransferTimer::begin() {
  const LockedCounters counters;
  PathState& state = (*counters)[path_];
  if (state.active_transfers++ == 0) {
    state.busy_since = base::now();
  }
}

void TransferTimer::end() {
  const LockedCounters counters;
  PathState& state = (*counters)[path_];
  const Nanoseconds now = base::now();
  brought_.time = now - state.busy_since;
  state.totals += brought_;
  state.busy_since = now;
  --state.active_transfers;

  // Moving data is not waiting.
  counters->silent_since = now;
}

}  // namespace weft::profile
