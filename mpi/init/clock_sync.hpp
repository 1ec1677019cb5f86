// Relates each rank's clock to that of rank 0.
#pragma once

#include "base/async/task.hpp"
#include "coll/call.hpp"
#include "diag/profile/trace_text.hpp"

namespace weft::mpi {

// Collective. It is exact for the ranks that share rank 0's clock, and for the others it errs by
// half the quickest round trip at most.
base::Task<profile::ClockReading> read_synchronized_clock(coll::Call call);

}  // namespace weft::mpi
