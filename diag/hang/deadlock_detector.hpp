// The proof of a deadlock, from repeated scans of every rank's heartbeat.
//
// One scan shows each rank's idle epoch. If a later scan shows the same epochs, all of them had
// begun before that scan, and so had everything that any rank sent or posted. Two more heartbeats
// of a rank then enclose a whole round of progress, which could see all that and found nothing to
// do. Once that holds for every rank, only an outside event could wake any, and the wait flags say
// whether one can come. Time plays no part: a rank that is stopped or starved publishes no
// heartbeat, and delays the proof.
#pragma once

#include <span>
#include <vector>

#include "diag/hang/heartbeat.hpp"

namespace weft::hang {

class DeadlockDetector {
 public:
  // The idle epochs must last this many scans before the proof is tried.
  explicit DeadlockDetector(std::int64_t min_scans) : min_scans_{min_scans} {}

  // Takes a sample of each rank of the job, and returns whether the deadlock is now proved.
  bool observe(std::span<const HeartbeatSample> scan);

 private:
  bool shows_same_idle_epochs(std::span<const HeartbeatSample> scan) const;
  bool shows_two_more_heartbeats(std::span<const HeartbeatSample> scan) const;

  std::int64_t min_scans_;
  std::int64_t unchanged_scans_ = 0;
  std::vector<HeartbeatSample> earlier_;
};

}  // namespace weft::hang
