// The family of algorithms that needs only messages, and so runs anywhere. n is the team's size.
#pragma once

#include <cstddef>

#include "base/bytes.hpp"
#include "coll/args.hpp"
#include "coll/call.hpp"

namespace weft::coll {

inline constexpr std::size_t pipeline_segment_bytes = 256 * base::kibibyte;
inline constexpr std::size_t tree_segment_bytes = 64 * base::kibibyte;

Task<> dissemination_barrier(Call& call, const Args& args);

Task<> direct_bcast(Call& call, const Args& args);
Task<> binomial_bcast(Call& call, const Args& args);
Task<> pipelined_bcast(Call& call, const Args& args);
Task<> double_tree_bcast(Call& call, const Args& args);
Task<> scatter_allgather_bcast(Call& call, const Args& args);

Task<> direct_gather(Call& call, const Args& args);
Task<> binomial_gather(Call& call, const Args& args);
Task<> direct_scatter(Call& call, const Args& args);
Task<> binomial_scatter(Call& call, const Args& args);

Task<> direct_allgather(Call& call, const Args& args);
Task<> ring_allgather(Call& call, const Args& args);
Task<> recursive_doubling_allgather(Call& call, const Args& args);
Task<> bruck_allgather(Call& call, const Args& args);

Task<> direct_alltoall(Call& call, const Args& args);
Task<> pairwise_alltoall(Call& call, const Args& args);
Task<> bruck_alltoall(Call& call, const Args& args);

Task<> binomial_reduce(Call& call, const Args& args);
Task<> rabenseifner_reduce(Call& call, const Args& args);

Task<> recursive_doubling_allreduce(Call& call, const Args& args);
Task<> rabenseifner_allreduce(Call& call, const Args& args);
Task<> double_tree_allreduce(Call& call, const Args& args);
Task<> ring_allreduce(Call& call, const Args& args);

Task<> pairwise_reduce_scatter(Call& call, const Args& args);
Task<> ring_reduce_scatter(Call& call, const Args& args);
Task<> reduce_scatter_by_allreduce(Call& call, const Args& args);

Task<> doubling_scan(Call& call, const Args& args);
Task<> doubling_exscan(Call& call, const Args& args);

}  // namespace weft::coll
