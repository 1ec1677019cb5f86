// The ways to make a communicator from the ranks of another, or from a bare group.
//
// There is no context id to agree on: each rank opens matching queues under an id of its own, and
// the members tell each other the ids. So construction takes one allgather, and threads that
// construct at the same time cannot collide. A new communicator has its parent's error handler, and
// no handle yet. A rank that is left out gets a null reference.
#pragma once

#include <string_view>

#include "base/async/task.hpp"
#include "base/ref.hpp"
#include "coll/call.hpp"
#include "coll/values.hpp"
#include "mpi/comm/communicator.hpp"

namespace weft::mpi {

using CommunicatorTask = base::Task<base::Ref<Communicator>>;

// Duplication has two steps, because MPI_Comm_idup hands the copy out before it can communicate.
// The copy has the parent's groups and topology. `call` is one of the parent's team.
base::Ref<Communicator> unconnected_copy(const Communicator& parent);
base::Task<> connect_members(coll::Call call, base::Ref<Communicator> communicator);

// Both steps at once.
CommunicatorTask duplicate(Communicator& parent);

// Ranks of one colour are together only if they can also share memory, or are of one job.
enum class SplitScope { anywhere, node, job };

CommunicatorTask split(Communicator& parent, int color, int key,
                       SplitScope scope = SplitScope::anywhere);

// MPI_Comm_create, which every rank of the parent calls.
CommunicatorTask create(Communicator& parent, Group group);

// MPI_Comm_create_group and MPI_Comm_create_from_group, which only the members call.
CommunicatorTask create_among(Communicator& parent, Group group, int tag);
CommunicatorTask create_from_group(runtime::Engine& engine, Group group, std::string_view tag);

// The intracommunicator of both sides of an intercommunicator.
CommunicatorTask merge(Communicator& parent, bool high);

// Every rank's value, from the remote group too if there is one.
template <coll::Plain Value>
base::Task<Sides<Value>> gather_from_sides(coll::Call call, Value value) {
  Sides<Value> values;
  values.local = co_await coll::allgather_values(call.local(), value);
  if (call.team().is_inter()) {
    values.remote = co_await coll::allgather_values(call, value);
  }
  co_return values;
}

inline coll::Call blocking_call(Communicator& communicator) {
  return {communicator.enter_collective(true), coll::Form::blocking};
}

}  // namespace weft::mpi
