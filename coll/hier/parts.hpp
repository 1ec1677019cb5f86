// Collectives on a buffer that is cut into a part for each rank of one level.
//
// Equal parts take the regular form of each collective, for which there are more algorithms.
#pragma once

#include <cstddef>
#include <vector>

#include "coll/call.hpp"

namespace weft::coll {

// Where each part starts, and where the last ends. Keep it until the task has ended.
using Bounds = std::vector<std::size_t>;

inline Buffer part_of(const Buffer& whole, const Bounds& bounds, int part) {
  return whole.slice(bounds[part], bounds[part + 1] - bounds[part]);
}

// Each rank starts with its own part of `whole`, and ends with all.
Task<> allgather_parts(const Call& call, const Buffer& whole, const Bounds& bounds);

Task<> gather_parts(const Call& call, const Buffer& own, const Buffer& whole, const Bounds& bounds,
                    Rank root);

// Each rank gets its part of the reduction at the front of `own`, which does not overlap `whole`.
Task<> reduce_to_parts(const Call& call, const Buffer& whole, const Buffer& own,
                       const Bounds& bounds, const Reducer& reducer);

}  // namespace weft::coll
