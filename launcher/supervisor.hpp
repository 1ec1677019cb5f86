// Runs a job whose ranks are all on this node, and the jobs that it spawns here, from the first
// fork to the last line of output.
#pragma once

#include "launcher/plan.hpp"

namespace weft::launcher {

// Returns mpirun's exit code.
int run_here(const Launch& launch);

}  // namespace weft::launcher
