// The two ways to go through a script, which differ only in how they wait. Each rank picks its own.
// Both return false, on every rank alike, if the script is declined.
#pragma once

#include "coll/args.hpp"
#include "coll/board/schedule.hpp"
#include "coll/call.hpp"
#include "pml/progress/progress.hpp"

namespace weft::coll {

// The first one of a team seeks its board.
Task<bool> run_schedule(Call& call, const Args& args, Schedule schedule);

// Without a task, which would cost more than all the rest of a small collective.
bool can_run_schedule_inline(const Call& call, const Args& args);
bool run_schedule_inline(Call& call, const Args& args, const Schedule& schedule,
                         pml::Progress& progress);

}  // namespace weft::coll
