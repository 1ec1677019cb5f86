// How two groups talk before they have a communicator: through their leaders.
#pragma once

#include <functional>

#include "base/async/task.hpp"
#include "base/serializer.hpp"
#include "coll/call.hpp"

namespace weft::mpi {

struct LeaderExchange {
  coll::Call call;  // Among the local group.
  int leader;

  // Sends a message to the other leader, and returns that leader's. Only the leader calls it.
  std::function<base::Task<base::Packed>(base::Packed)> swap_with_other_leader;

  // Collective over both groups. Returns the other leader's message, or throws our leader's error.
  base::Task<base::Packed> swap(base::Packed leaders_message) const;
};

}  // namespace weft::mpi
