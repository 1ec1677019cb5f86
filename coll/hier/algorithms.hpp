// The hierarchical algorithms, for teams with several nodes and several ranks on some of them.
//
// Each is made of collectives on the node team and on the rails (hierarchy.hpp), which select their
// own algorithms. So a node may use its board or CUDA IPC, and a rail always uses messages.
#pragma once

#include <cstddef>

#include "base/bytes.hpp"
#include "coll/args.hpp"
#include "coll/call.hpp"

namespace weft::coll {

// The most data that an allreduce gives a rail at a time.
inline constexpr std::size_t rail_segment_bytes = 2 * base::mebibyte;

// One rail carries everything, which takes the fewest messages between nodes.
Task<> leaders_barrier(Call& call, const Args& args);
Task<> leaders_bcast(Call& call, const Args& args);
Task<> leaders_reduce(Call& call, const Args& args);
Task<> leaders_allreduce(Call& call, const Args& args);

// Each rail carries a share of the data.
Task<> rails_bcast(Call& call, const Args& args);
Task<> rails_reduce(Call& call, const Args& args);
Task<> rails_allreduce(Call& call, const Args& args);

// Each rail carries the blocks of its own ranks.
Task<> rails_allgather(Call& call, const Args& args);
Task<> rails_reduce_scatter(Call& call, const Args& args);
Task<> rails_alltoall(Call& call, const Args& args);

}  // namespace weft::coll
