// The two ways to run a schedule, which differ only in how they wait. Ranks need not pick the same
// way. Both return false, on every rank alike, if the schedule is declined.
#pragma once

#include "coll/args.hpp"
#include "coll/board/schedule.hpp"
#include "coll/call.hpp"
#include "pml/progress/progress.hpp"

namespace weft::coll {

// A team's first call sets up the board.
Task<bool> run_schedule(Call& call, const Args& args, Schedule schedule);

// Without a task, which would cost more than all the rest of a small collective.
bool can_run_schedule_inline(const Call& call, const Args& args);
bool run_schedule_inline(Call& call, const Args& args, const Schedule& schedule,
                         pml::Progress& progress);

}  // namespace weft::coll
