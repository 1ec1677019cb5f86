// How two groups talk before they have a communicator: through their leaders.
#pragma once

#include <functional>

#include "base/async/task.hpp"
#include "base/error.hpp"
#include "base/serializer.hpp"
#include "coll/call.hpp"

namespace weft::mpi {

struct LeaderExchange {
  coll::Call call;  // Among the local group.
  int leader;

  // Gives a message to the other leader, and returns that one's. Only the leader's is used.
  std::function<base::Task<base::Packed>(base::Packed)> swap_with_other_leader;

  // Collective over both groups. Returns the other leader's message, or throws our leader's error.
  base::Task<base::Packed> swap(base::Packed leaders_message) const;
};

// What became of a leader's work, for the members that would otherwise wait for ever.
base::Packed pack_outcome(base::Bytes result);
base::Packed pack_outcome(const base::Error& error);

// Collective. Returns the result in the leader's outcome, or throws its error.
base::Task<base::Packed> share_outcome(coll::Call call, int leader, base::Packed outcome);

}  // namespace weft::mpi
