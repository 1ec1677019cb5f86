// Runs a collective in one pass over mappings of all its ranks' buffers, and decides who does that.
#pragma once

#include <vector>

#include "btl/device_ipc.hpp"
#include "coll/args.hpp"
#include "coll/call.hpp"
#include "coll/mapped/peer_buffers.hpp"
#include "coll/mapped/rank_state.hpp"

namespace weft::coll {

// Adds the tasks of the `count` ranks from `first` on.
struct IpcAlgorithm {
  void (*add_work)(PeerBuffers& buffers, Rank first, int count) = nullptr;
};

// Puts the keys of both buffers in `state`, or returns false.
bool expose_buffers(const Call& call, const Args& args, btl::MapPolicy policy, RankState& state);

// Returns false, on every rank and with the inputs intact, if some rank cannot map the buffers.
Task<bool> run_over_mappings(Call& call, const Args& args, const std::vector<RankState>& states,
                             IpcAlgorithm algorithm);

}  // namespace weft::coll
