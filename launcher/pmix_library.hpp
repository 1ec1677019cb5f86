// The calls to PMIx's server library, which only the server's own process makes.
#pragma once

#include <string_view>

#include "launcher/cli/environment.hpp"
#include "launcher/map/placement.hpp"
#include "topo/machine.hpp"

namespace weft::launcher {

// Starts the threads that serve jobs until the process ends, and that write each RankEvent to
// `pipe`.
void start_pmix(const topo::Machine& machine, int pipe);

// Returns rank 0's variables, from which another rank's differ only in PMIX_RANK.
Environment register_job(int number, const Placement& placement, const topo::Machine& machine);
void deregister_job(int number);

// Whether a variable leads to the server of a job that mpirun itself runs in.
bool belongs_to_outer_job(std::string_view name);

}  // namespace weft::launcher
