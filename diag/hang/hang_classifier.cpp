#include "diag/hang/hang_classifier.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/blocking_cuda_call.hpp"

namespace weft::hang {
namespace {

constexpr base::Nanoseconds shortest_interval = 10 * base::millisecond;
constexpr base::Nanoseconds longest_interval = base::second;
constexpr int ticks_per_limit = 10;

// A healthy job with many long waits soon gets no reports, and a later hang is still reported.
constexpr double allowance_per_report = 4;

base::Nanoseconds in_nanoseconds(double seconds) {
  return static_cast<base::Nanoseconds>(std::ceil(seconds * base::second));
}

base::Nanoseconds interval_for(const base::Settings& settings) {
  base::Nanoseconds interval = longest_interval;
  for (const double limit :
       {settings.hang_deadlock_time, settings.hang_report_time, settings.hang_timeout}) {
    if (limit != 0) {
      interval = std::min(interval, in_nanoseconds(limit) / ticks_per_limit);
    }
  }
  return std::max(interval, shortest_interval);
}

}  // namespace

HangClassifier::HangClassifier(const base::Settings& settings, const NodeStatus& status,
                               std::size_t own_slot, bool is_whole_job)
    : status_{status},
      heartbeat_{status.slots()[own_slot].heartbeat},
      report_time_{in_nanoseconds(settings.hang_report_time)},
      time_out_{in_nanoseconds(settings.hang_timeout)},
      interval_{interval_for(settings)} {
  if (is_whole_job && own_slot == 0 && settings.hang_deadlock_time != 0) {
    detector_.emplace(in_nanoseconds(settings.hang_deadlock_time) / interval_);
  }
}

std::optional<HangKind> HangClassifier::tick(base::Nanoseconds now) {
  const bool is_stuck = sample_own_heartbeat(now);

  // On a crowded node not every tick sees a heartbeat, and the proof waits for those it needs.
  if (detector_ && detector_->observe(status_.scan())) {
    return HangKind::deadlock;
  }
  if (!is_stuck) {
    return std::nullopt;
  }
  if (time_out_ != 0 && stuck_for_ >= time_out_) {
    return HangKind::time_out;
  }
  return is_unreported_stall() ? std::optional{HangKind::stall} : std::nullopt;
}

// Returns whether this rank has been stuck since the last tick.
bool HangClassifier::sample_own_heartbeat(base::Nanoseconds now) {
  const HeartbeatSample earlier = std::exchange(latest_, sample_heartbeat(heartbeat_));
  const bool is_same_idle_epoch = latest_.idle_epoch.number == earlier.idle_epoch.number;

  // A rank that is blocked in CUDA has no heartbeat.
  const base::Nanoseconds blocked_at = base::BlockingCudaCall::start();
  const bool is_blocked_in_cuda = blocked_at != 0 && now - blocked_at >= interval_;
  if (is_blocked_in_cuda && blocked_at > idle_epoch_seen_at_) {
    idle_epoch_seen_at_ = blocked_at;
    stuck_for_ = 0;
  }
  const bool is_stuck =
      is_same_idle_epoch && (latest_.count != earlier.count || is_blocked_in_cuda);
  if (!is_same_idle_epoch) {
    idle_epoch_seen_at_ = now;
    stuck_for_ = 0;
  } else if (is_stuck) {
    stuck_for_ += interval_;
  }
  heartbeat_.stuck_for = is_stuck ? stuck_for_ : 0;
  return is_stuck;
}

bool HangClassifier::is_unreported_stall() const {
  const NodeHeader& header = status_.header();
  const double limit = report_time_ * std::pow(allowance_per_report, header.stall_reports.load());
  if (report_time_ == 0 || stuck_for_ < limit ||
      idle_epoch_seen_at_ <= header.latest_stall_report) {
    return false;
  }
  // A rank that polls may well be computing in between.
  const auto is_blocked = [limit](const RankSlot& slot) {
    const HeartbeatSample heartbeat_sample = sample_heartbeat(slot.heartbeat);
    return heartbeat_sample.stuck_for >= limit &&
           (heartbeat_sample.idle_epoch.wait_flags & polling) == 0;
  };
  // If all here are in MPI_Finalize, some rank elsewhere is probably writing the results.
  return stuck_for_ >= allowance_for_busy_rank * limit ||
         ((latest_.idle_epoch.wait_flags & finalizing) == 0 &&
          std::ranges::all_of(status_.slots(), is_blocked));
}

void HangClassifier::note_stall_report(base::Nanoseconds now) const {
  status_.header().latest_stall_report = now;
  ++status_.header().stall_reports;
}

}  // namespace weft::hang
