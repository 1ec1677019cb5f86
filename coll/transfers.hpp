// Collectives in which only a sender and its receiver know the size of a block. No algorithm can be
// agreed on for them, so each block goes straight to its place, all at once.
#pragma once

#include <vector>

#include "coll/call.hpp"
#include "coll/collectives.hpp"
#include "coll/staging.hpp"

namespace weft::coll {

struct Transfers {
  // Those with the same peer match in the order listed.
  std::vector<Transfer> sends;
  std::vector<Transfer> receives;

  bool in_place = false;  // The receives overwrite what is sent.
};

// Throws the call's first error.
Task<> run(Call call, Transfers transfers);

// A transfer with each rank but `except`, of block(rank). Each rank starts with a different peer.
template <class Block>
std::vector<Transfer> with_each_rank(const Call& call, Block block, Rank except = proc_null) {
  std::vector<Transfer> transfers;
  transfers.reserve(call.size());
  for (int distance = 1; distance <= call.size(); ++distance) {
    const Rank peer = call.ahead(distance);
    if (peer != except) {
      transfers.push_back({block(peer), peer});
    }
  }
  return transfers;
}

}  // namespace weft::coll
