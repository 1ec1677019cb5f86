// How the ranks of a mapped collective find out whether they can map, and who does the work.
#pragma once

#include "coll/args.hpp"
#include "coll/call.hpp"
#include "coll/mapped/peer_buffers.hpp"

namespace weft::coll {

// Queues the tasks of the `count` ranks from `first` on.
using EnqueueWork = void (*)(PeerBuffers& buffers, Rank first, int count);

// Whether the tasks of several ranks go into one kernel, so that one rank does a small collective.
enum class Kernels { shared, one_for_each_rank };

// Returns false, on every rank and with the inputs intact, unless all are `eligible` and can map.
// Otherwise every task is finished when it returns.
Task<bool> run_mapped(Call& call, const Args& args, EnqueueWork enqueue_work, bool eligible = true,
                      Kernels kernels = Kernels::shared);

}  // namespace weft::coll
