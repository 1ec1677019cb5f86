// Runs a job whose ranks are all on this node, from the first fork to the last line of output.
#pragma once

#include "launcher/options.hpp"
#include "launcher/placement.hpp"
#include "topo/machine.hpp"

namespace weft::launcher {

// Returns mpirun's exit code.
int run_here(const Options& options, const Placement& placement, const topo::Machine& machine,
             const Environment& environment);

}  // namespace weft::launcher
