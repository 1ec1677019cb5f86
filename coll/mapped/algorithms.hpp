// Collectives in one pass over device buffers that the ranks of a node map by CUDA IPC.
//
// Each has a task for every rank, which is a share of the data or that rank's own block. Where the
// ranks run concurrently each does its own task, so every link is busy at once. On a time-sliced
// GPU, the rank whose context is resident does the tasks of all ranks there. One rank does the
// whole of a small collective. Inputs are reduced in rank order.
//
// Buffers that are seldom used or without a handle go through the ranks' arenas instead
// (arena_algorithms.hpp). All decline unless every rank's buffers are contiguous device memory.
#pragma once

#include "coll/args.hpp"
#include "coll/call.hpp"

namespace weft::coll {

Task<bool> mapped_bcast(Call& call, const Args& args);
Task<bool> mapped_gather(Call& call, const Args& args);
Task<bool> mapped_scatter(Call& call, const Args& args);
Task<bool> mapped_allgather(Call& call, const Args& args);
Task<bool> mapped_alltoall(Call& call, const Args& args);
Task<bool> mapped_reduce(Call& call, const Args& args);
Task<bool> mapped_allreduce(Call& call, const Args& args);
Task<bool> mapped_reduce_scatter(Call& call, const Args& args);

}  // namespace weft::coll
