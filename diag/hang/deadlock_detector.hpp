// The proof of a deadlock, from repeated scans of every rank's pulse.
//
// One scan shows each rank's spell. If a later one shows the same spells, all of them had begun
// before it, and so had everything that any rank sent or posted. Two more beats of a rank then
// enclose a whole round of progress, which had all that before it and found nothing to do. Once
// that holds for every rank, only outside help could move any, and the traits say whether there is
// some. Time plays no part: a rank that is stopped or starved does not beat, and delays the proof.
#pragma once

#include <span>
#include <vector>

#include "diag/hang/heartbeat.hpp"

namespace weft::hang {

class DeadlockDetector {
 public:
  // The spells must last this many scans before the proof is tried.
  explicit DeadlockDetector(std::int64_t min_scans) : min_scans_{min_scans} {}

  // Takes a reading of each rank of the job, and returns whether the deadlock is now proved.
  bool observe(std::span<const HeartbeatSample> scan);

 private:
  bool shows_same_idle_epochs(std::span<const HeartbeatSample> scan) const;
  bool shows_two_more_heartbeats(std::span<const HeartbeatSample> scan) const;

  std::int64_t min_scans_;
  std::int64_t unchanged_scans_ = 0;
  std::vector<HeartbeatSample> earlier_;
};

}  // namespace weft::hang
