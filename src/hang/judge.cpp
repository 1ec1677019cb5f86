#include "hang/judge.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace weft::hang {
namespace {

constexpr base::Nanoseconds shortest_interval = 10 * base::millisecond;
constexpr base::Nanoseconds longest_interval = base::second;
constexpr int ticks_per_limit = 10;

// A healthy job with many long waits is soon left in peace, and a later hang is still reported.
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

Judge::Judge(const base::Settings& settings, const NodeStatus& status, std::size_t own_seat,
             bool is_whole_job)
    : status_{status},
      pulse_{status.seats()[own_seat].pulse},
      report_time_{in_nanoseconds(settings.hang_report_time)},
      time_out_{in_nanoseconds(settings.hang_timeout)},
      interval_{interval_for(settings)} {
  if (is_whole_job && own_seat == 0 && settings.hang_deadlock_time != 0) {
    prover_.emplace(in_nanoseconds(settings.hang_deadlock_time) / interval_);
  }
}

std::optional<Verdict> Judge::tick(base::Nanoseconds now) {
  const bool is_stuck = feel_own_pulse(now);

  // On a crowded node not every tick has a beat, and the proof waits for those that it needs.
  if (prover_ && prover_->observe(status_.scan())) {
    return Verdict::deadlock;
  }
  if (!is_stuck) {
    return std::nullopt;
  }
  if (time_out_ != 0 && stuck_for_ >= time_out_) {
    return Verdict::time_out;
  }
  return is_unreported_stall() ? std::optional{Verdict::stall} : std::nullopt;
}

// Returns whether this rank has been stuck since the last tick.
bool Judge::feel_own_pulse(base::Nanoseconds now) {
  const Reading earlier = std::exchange(latest_, take_reading(pulse_));
  const bool is_same_spell = latest_.spell.number == earlier.spell.number;
  const bool is_stuck = is_same_spell && latest_.beats != earlier.beats;
  if (!is_same_spell) {
    spell_seen_at_ = now;
    stuck_for_ = 0;
  } else if (is_stuck) {
    stuck_for_ += interval_;
  }
  pulse_.stuck_for = is_stuck ? stuck_for_ : 0;
  return is_stuck;
}

bool Judge::is_unreported_stall() const {
  const Desk& desk = status_.desk();
  const double limit = report_time_ * std::pow(allowance_per_report, desk.stall_reports.load());
  if (report_time_ == 0 || stuck_for_ < limit || spell_seen_at_ <= desk.latest_stall_report) {
    return false;
  }
  // A rank that polls may well be computing in between.
  const auto is_blocked = [limit](const Seat& seat) {
    const Reading reading = take_reading(seat.pulse);
    return reading.stuck_for >= limit && (reading.spell.traits & polling) == 0;
  };
  // If all here are in MPI_Finalize, some rank elsewhere is probably writing the results.
  return stuck_for_ >= allowance_for_busy_rank * limit ||
         ((latest_.spell.traits & finalizing) == 0 &&
          std::ranges::all_of(status_.seats(), is_blocked));
}

void Judge::note_stall_report(base::Nanoseconds now) const {
  status_.desk().latest_stall_report = now;
  ++status_.desk().stall_reports;
}

}  // namespace weft::hang
