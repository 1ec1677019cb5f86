// Turns a rank's place in the job into the process that has to be started for it.
#pragma once

#include <vector>

#include "base/config/settings.hpp"
#include "launcher/cli/options.hpp"
#include "launcher/map/placement.hpp"
#include "launcher/process.hpp"

namespace weft::launcher {

// Throws for a bad WEFT_* variable.
base::Settings settings_in(const Environment& environment);

// For each program, what all of its ranks have in common. Throws likewise.
std::vector<Command> commands_of(const Options& options, const Environment& environment);

// Sets the variables by which scripts pick a GPU or name a file before MPI_Init.
void set_rank_variables(Environment& environment, const Placement& placement, int rank);

}  // namespace weft::launcher
