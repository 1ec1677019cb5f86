// The collectives that can go through the ranks' arenas, for this rank's arguments. The rooted ones
// that only copy are missing, because their messages do just the same.
#pragma once

#include "coll/args.hpp"
#include "coll/mapped/arena_exchange.hpp"

namespace weft::coll {

ArenaAlgorithm arena_allgather(const Call& call, const Args& args);
ArenaAlgorithm arena_alltoall(const Call& call, const Args& args);
ArenaAlgorithm arena_reduce_scatter(const Call& call, const Args& args);

// For a reduce and an allreduce.
ArenaAlgorithm arena_reduce(const Call& call, const Args& args);

}  // namespace weft::coll
