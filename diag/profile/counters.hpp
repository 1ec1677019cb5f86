// What this process has spent in each call, on each path, and waiting for each peer.
//
// The counters belong to the process and not to an engine, because MPI_T reads them at any time and
// from any thread. They only grow, and only while an EnableGuard exists.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "diag/profile/calls.hpp"
#include "diag/profile/path.hpp"

namespace weft::profile {

// While one of these exists, calls and traffic are measured.
class EnableGuard : base::Immovable {
 public:
  EnableGuard() { count_.fetch_add(1, std::memory_order_relaxed); }
  ~EnableGuard() { count_.fetch_sub(1, std::memory_order_relaxed); }

  static bool exists() { return count_.load(std::memory_order_relaxed) != 0; }

 private:
  static inline std::atomic<int> count_{0};
};

// All that an MPI call pays for profiling when nobody asks for it.
inline bool measuring() {
  return EnableGuard::exists();
}

struct Totals {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  base::Nanoseconds time = 0;

  Totals& operator+=(const Totals& more);
  Totals& operator-=(const Totals& earlier);
};

Totals totals_of(Call call);
Totals totals_of(Path path);

// By the index of the peer: the ranks of this job, once it is joined, and then any others.
std::vector<base::Nanoseconds> waiting_times();

// Every counter at one moment, or what they gained between two.
struct Snapshot {
  static Snapshot take();
  Snapshot since(const Snapshot& earlier) const;

  base::Nanoseconds elapsed = 0;
  base::Nanoseconds in_calls = 0;  // Without the calls that callbacks made inside others.
  std::vector<Totals> calls;
  std::array<Totals, path_count> paths;
  std::vector<base::Nanoseconds> waiting;
};

// For Measurement.
void count_entry(base::Nanoseconds now);
void count_exit(Call call, std::size_t bytes, base::Nanoseconds time, bool outermost);

// A rank never counts as waiting for itself.
void join_job(std::size_t rank, std::size_t ranks);

// Takes the time since the current call began, or since the last such note, for time spent waiting
// for this peer. It does nothing outside a measured call.
void note_waiting_for(std::size_t peer);

// Data on its way to this rank. The path's time runs while the path has any transfer, so transfers
// that overlap are not counted twice. Make and destroy it under the engine's lock.
class TransferTimer : base::Immovable {
 public:
  explicit TransferTimer(Path path) : path_{path} {
    if (measured_) [[unlikely]] {
      begin();
    }
  }

  ~TransferTimer() {
    if (measured_) [[unlikely]] {
      end();
    }
  }

  // Without this call, the timer counts no transfer and no bytes.
  void arrived(std::size_t bytes) { brought_ = {.count = 1, .bytes = bytes}; }

 private:
  void begin();
  void end();

  Path path_;
  bool measured_ = measuring();
  Totals brought_;
};

}  // namespace weft::profile
