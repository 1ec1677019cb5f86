// How the ranks of a mapped collective find out whether they can map, and who does the work.
#pragma once

#include "coll/call.hpp"
#include "coll/job.hpp"
#include "coll/mapped/workbench.hpp"

namespace weft::coll {

// Queues the tasks of the `count` ranks from `first` on.
using Tasks = void (*)(Workbench& bench, Rank first, int count);

// Returns false, on every rank and with the inputs intact, unless all are `willing` and can map.
// Otherwise every task is finished when it returns.
Task<bool> run_mapped(Call& call, const Job& job, Tasks tasks, bool willing = true);

}  // namespace weft::coll
