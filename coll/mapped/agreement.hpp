// How the ranks of a collective on device memory find out which way it can run: over mappings of
// their buffers, through their arenas, or not at all.
#pragma once

#include "coll/args.hpp"
#include "coll/call.hpp"
#include "coll/mapped/arena_exchange.hpp"
#include "coll/mapped/ipc_work.hpp"

namespace weft::coll {

struct DeviceAlgorithms {
  IpcAlgorithm over_mappings;  // Without work if this rank's buffers rule it out.
  ArenaAlgorithm through_arenas;
};

// Returns false, on every rank and with the inputs intact, if neither can run.
Task<bool> run_on_devices(Call& call, const Args& args, DeviceAlgorithms algorithms);

}  // namespace weft::coll
