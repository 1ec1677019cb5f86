// Turns a rank's place in the job into the process that has to be started for it.
#pragma once

#include <string>

#include "launcher/options.hpp"
#include "launcher/placement.hpp"
#include "launcher/process.hpp"

namespace weft::launcher {

// What all of a program's ranks have in common. Throws for a bad WEFT_* variable.
Command command_of(const Program& program, const Options& options, Environment environment);

// Sets the variables by which scripts pick a GPU or name a file before MPI_Init.
void set_rank_variables(Environment& environment, const Placement& placement, int rank);

// A line for --report-bindings.
std::string describe_binding(int rank, const topo::Processors& processors);

}  // namespace weft::launcher
