// Which CPUs each of a node's ranks may use.
#pragma once

#include <vector>

#include "launcher/cli/policy.hpp"
#include "topo/machine.hpp"

namespace weft::launcher {

// The allowed cores, or hardware threads where the policy counts those.
int usable_cores(const topo::Machine& machine, const Policy& policy);

// The allowed CPUs, divided by the parts at `level`. Throws if the machine has no such parts.
std::vector<topo::Processors> usable_parts(const topo::Machine& machine, topo::Level level);

// For each local rank its CPUs, or none to leave it unbound. If `near` has for every rank
// the CPUs near its GPU, it goes there, unless the policy maps by a part of the machine or
// ranks would be short of cores.
std::vector<topo::Processors> bind_ranks(const topo::Machine& machine, const Policy& policy,
                                         int ranks, const std::vector<topo::Processors>& near = {});

}  // namespace weft::launcher
