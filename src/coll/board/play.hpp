// The two ways to go through a script, which differ only in how they wait. Each rank picks its own.
// Both return false, on every rank alike, if the script is declined.
#pragma once

#include "coll/board/script.hpp"
#include "coll/call.hpp"
#include "coll/job.hpp"
#include "pml/progress.hpp"

namespace weft::coll {

// The first one of a team seeks its board.
Task<bool> play(Call& call, const Job& job, Script script);

// Without a task, which would cost more than all the rest of a small collective.
bool can_play_at_once(const Call& call, const Job& job);
bool play_at_once(Call& call, const Job& job, const Script& script, pml::Progress& progress);

}  // namespace weft::coll
