// Blocking collectives through a team's board: each rank copies its data in once, and those that
// need it copy it out. Inputs are folded in rank order, whatever their size.
//
// All decline if the team got no board, and if large data is device memory on some rank.
#pragma once

#include "coll/call.hpp"
#include "coll/job.hpp"

namespace weft::coll {

Task<bool> board_barrier(Call& call, const Job& job);
Task<bool> board_bcast(Call& call, const Job& job);
Task<bool> board_scatter(Call& call, const Job& job);
Task<bool> board_alltoall(Call& call, const Job& job);
Task<bool> board_reduce_scatter_block(Call& call, const Job& job);

// Every rank that has an output gets the result, so these serve as allgather and allreduce too.
Task<bool> board_gather(Call& call, const Job& job);
Task<bool> board_reduce(Call& call, const Job& job);

}  // namespace weft::coll
