// The time-outs and the phrase shared by a rank that has lost a peer and the mpirun around prterun.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/os/keepalive.hpp"
#include "base/text.hpp"

namespace weft::base {

// prterun tolerates a silent host this much longer than the ranks, whose report also names a rank.
// That covers their keepalive idle time, and the 2 s of wait_for_launcher_abort.
inline constexpr int extra_seconds_for_prterun = Keepalive::idle_seconds + 5;

// After its report the rank waits until prterun has noticed too. That takes keepalive probes, which
// TCP sends only on an idle connection. An abort would have prterun write to the lost host, and
// then wait a quarter of an hour for an answer.
inline constexpr std::chrono::seconds delay_before_abort{extra_seconds_for_prterun + 1};

// The end of the rank's report. mpirun gives each job a random name and looks for this phrase with
// that name, which neither an old log nor any other output of a program contains.
inline std::string ending_job_phrase(std::string_view job) {
  return base::format("; ending job {}", job);
}

}  // namespace weft::base
