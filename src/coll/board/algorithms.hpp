// Blocking collectives through a team's board. Inputs are folded in rank order, whatever their
// size.
//
// All decline if the team got no board, and if large data is device memory on some rank.
#pragma once

#include "coll/board/script.hpp"
#include "coll/job.hpp"

namespace weft::coll {

// Each rank copies its data in once, and those that need it copy it out.
Script board_barrier(const Job& job, int ranks);
Script board_bcast(const Job& job, int ranks);
Script board_scatter(const Job& job, int ranks);
Script board_alltoall(const Job& job, int ranks);
Script board_reduce_scatter_block(const Job& job, int ranks);

// Every rank that has an output gets the result, so these serve as allgather and allreduce too.
Script board_gather(const Job& job, int ranks);
Script board_reduce(const Job& job, int ranks);

// Only addresses are posted, and the kernel copies between the ranks' buffers. These also decline
// if it refuses, if a buffer is not contiguous, and if a result would overwrite an input.
Script single_copy_bcast(const Job& job, int ranks);
Script single_copy_allgather(const Job& job, int ranks);
Script single_copy_alltoall(const Job& job, int ranks);
Script single_copy_allreduce(const Job& job, int ranks);

}  // namespace weft::coll
