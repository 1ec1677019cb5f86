#include "diag/profile/timeline.hpp"

#include <limits>
#include <new>
#include <utility>

namespace weft::profile {
namespace {

// A program that is away for longer between two polls is computing, which the trace should show.
constexpr base::Nanoseconds longest_gap_in_a_run = 10 * base::microsecond;

// A node of the set, and the string in it.
constexpr std::size_t bytes_per_name = 96;

}  // namespace

// It is never destroyed, because exit handlers may call MPI.
Timeline& Timeline::of_process() {
  static auto* const timeline = new Timeline;
  return *timeline;
}

void Timeline::start(std::size_t limit_bytes) {
  const std::scoped_lock guard{lock_};
  room_ = limit_bytes;
  is_recording_ = true;
}

Recording Timeline::stop() {
  const std::scoped_lock guard{lock_};
  is_recording_ = false;
  return std::exchange(recording_, {});
}

void Timeline::add(Event event, const std::string& communicator) noexcept {
  if (!is_recording_ || paused_) {
    return;
  }
  const std::scoped_lock guard{lock_};
  if (!is_recording_ || extends_last(event)) {
    return;
  }
  try {
    append(event, communicator);
  } catch (const std::bad_alloc&) {
    ++recording_.dropped;
  }
}

bool Timeline::extends_last(const Event& event) {
  if (!event.polls || recording_.events.empty() || recording_.dropped != 0) {
    return false;
  }
  Event& last = recording_.events.back();
  const bool same = last.call == event.call && last.thread == event.thread &&
                    last.peer == event.peer && last.tag == event.tag;
  const bool follows = last.end <= event.start && event.start - last.end <= longest_gap_in_a_run;
  if (!same || !follows || last.repeats == std::numeric_limits<std::uint32_t>::max()) {
    return false;
  }
  last.end = event.end;
  ++last.repeats;
  return true;
}

// Nothing is kept after the first loss, so that the trace has no gaps.
void Timeline::append(Event event, const std::string& communicator) {
  const bool is_new_name = !communicator.empty() && !recording_.names.contains(communicator);
  const std::size_t cost = sizeof event + (is_new_name ? bytes_per_name + communicator.size() : 0);
  if (recording_.dropped != 0 || cost > room_) {
    ++recording_.dropped;
    return;
  }
  if (!communicator.empty()) {
    event.communicator = &*recording_.names.insert(communicator).first;
  }
  recording_.events.push_back(event);
  room_ -= cost;
}

}  // namespace weft::profile
