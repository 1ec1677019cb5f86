// Decides, tick by tick, when waiting has become a deadlock, a stall or a time-out.
#pragma once

#include <cstddef>
#include <optional>

#include "base/config/settings.hpp"
#include "base/cpu.hpp"
#include "diag/hang/deadlock_detector.hpp"
#include "diag/hang/node_status.hpp"

namespace weft::hang {

// Ranks often wait long for one that reads the input, or computes.
inline constexpr double allowance_for_busy_rank = 10;

enum class HangKind { deadlock, time_out, stall };

// Time is counted in ticks, and for stalls and time-outs only in those during which the rank ran.
// So a job that is suspended, or a machine that sleeps, uses up none of it.
class HangClassifier {
 public:
  // Only a node that holds the whole job can prove a deadlock.
  HangClassifier(const base::Settings& settings, const NodeStatus& status, std::size_t own_slot,
                 bool is_whole_job);

  base::Nanoseconds interval() const { return interval_; }
  base::Nanoseconds stuck_for() const { return stuck_for_; }

  // Call it once in each interval. The same kind is returned for as long as it holds.
  std::optional<HangKind> tick(base::Nanoseconds now);

  // Then no rank reports this stall again, and the next has to last longer.
  void note_stall_report(base::Nanoseconds now) const;

 private:
  bool sample_own_heartbeat(base::Nanoseconds now);
  bool is_unreported_stall() const;

  const NodeStatus& status_;
  Heartbeat& heartbeat_;
  base::Nanoseconds report_time_;
  base::Nanoseconds time_out_;
  base::Nanoseconds interval_;
  std::optional<DeadlockDetector> detector_;  // The first rank has it.

  HeartbeatSample latest_;
  base::Nanoseconds idle_epoch_seen_at_ = 0;
  base::Nanoseconds stuck_for_ = 0;
};

}  // namespace weft::hang
