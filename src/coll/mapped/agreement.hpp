// How the ranks of a mapped collective find out whether they can map, and who does the work.
#pragma once

#include "coll/call.hpp"
#include "coll/job.hpp"
#include "coll/mapped/workbench.hpp"

namespace weft::coll {

// Queues the tasks of the `count` ranks from `first` on.
using Tasks = void (*)(Workbench& bench, Rank first, int count);

// Whether the tasks of several ranks go into one kernel, which makes a small job one rank's work.
enum class Kernels { shared, one_for_each_rank };

// Returns false, on every rank and with the inputs intact, unless all are `willing` and can map.
// Otherwise every task is finished when it returns.
Task<bool> run_mapped(Call& call, const Job& job, Tasks tasks, bool willing = true,
                      Kernels kernels = Kernels::shared);

}  // namespace weft::coll
