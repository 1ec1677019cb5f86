// The collectives of an intercommunicator that go through each side's leader, its rank 0.
#pragma once

#include <cstddef>
#include <span>

#include "coll/call.hpp"

namespace weft::coll {

Task<> inter_barrier(Call call);
Task<> inter_bcast(Call call, Buffer data, Rank root);
Task<> inter_reduce(Call call, Buffer send, Buffer receive, const Reducer& reducer, Rank root);
Task<> inter_allreduce(Call call, Buffer send, Buffer receive, const Reducer& reducer);

// With no bounds, the blocks are equal.
Task<> inter_reduce_scatter(Call call, Buffer send, Buffer receive,
                            std::span<const std::size_t> bounds, const Reducer& reducer);

}  // namespace weft::coll
