// Relates each rank's clock to that of rank 0.
#pragma once

#include "base/task.hpp"
#include "coll/call.hpp"
#include "profile/trace_text.hpp"

namespace weft::runtime {

// Collective. It is exact for the ranks that share rank 0's clock, and for the others it errs by
// half the quickest round trip at most.
base::Task<profile::ClockReading> read_synchronized_clock(coll::Call call);

}  // namespace weft::runtime
