#include "diag/hang/deadlock_detector.hpp"

#include <algorithm>

namespace weft::hang {
namespace {

bool only_a_rank_can_release(const HeartbeatSample& heartbeat_sample) {
  return heartbeat_sample.idle_epoch.number != 0 &&
         (heartbeat_sample.idle_epoch.wait_flags & ~finalizing) == 0;
}

bool is_finalizing(const HeartbeatSample& heartbeat_sample) {
  return (heartbeat_sample.idle_epoch.wait_flags & finalizing) != 0;
}

// The launcher releases the ranks once all are in MPI_Finalize.
bool could_be_deadlock(std::span<const HeartbeatSample> scan) {
  return std::ranges::all_of(scan, only_a_rank_can_release) &&
         !std::ranges::all_of(scan, is_finalizing);
}

}  // namespace

bool DeadlockDetector::observe(std::span<const HeartbeatSample> scan) {
  const bool unchanged = could_be_deadlock(scan) && shows_same_idle_epochs(scan);
  unchanged_scans_ = unchanged ? unchanged_scans_ + 1 : 0;
  if (unchanged_scans_ <= std::max<std::int64_t>(min_scans_, 1)) {
    earlier_.assign(scan.begin(), scan.end());
    return false;
  }
  return shows_two_more_heartbeats(scan);
}

bool DeadlockDetector::shows_same_idle_epochs(std::span<const HeartbeatSample> scan) const {
  return std::ranges::equal(scan, earlier_, {}, &HeartbeatSample::idle_epoch,
                            &HeartbeatSample::idle_epoch);
}

bool DeadlockDetector::shows_two_more_heartbeats(std::span<const HeartbeatSample> scan) const {
  return std::ranges::equal(scan, earlier_,
                            [](const HeartbeatSample& now, const HeartbeatSample& before) {
                              return now.count >= before.count + 2;
                            });
}

}  // namespace weft::hang
