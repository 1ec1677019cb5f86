// What to start for one job on this node, worked out and checked before anything is started.
#pragma once

#include <vector>

#include "base/os/message_socket.hpp"
#include "launcher/cli/options.hpp"
#include "launcher/map/node_affinity.hpp"
#include "launcher/map/placement.hpp"
#include "launcher/process.hpp"
#include "topo/machine.hpp"

namespace weft::launcher {

// The job for which mpirun was started.
struct Launch {
  const Options& options;
  const Placement& placement;
  const topo::Machine& machine;
  const Environment& environment;
  const base::MessageSocket* parent;  // The process that spawns it; null if a user has started it.
};

struct Plan {
  Placement placement;
  std::vector<Command> programs;
  NodeAffinity affinity;

  // Without the variables that lead to a PMIx server.
  Command command_for(int rank) const;
};

// Also makes sure of descriptors for these ranks and for the `running` ones of other jobs.
Plan make_plan(const Options& options, const Placement& placement, const topo::Machine& machine,
               const Environment& environment, int running = 0);

}  // namespace weft::launcher
