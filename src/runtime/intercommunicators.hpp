// Joins two disjoint groups, whose leaders can reach each other, into an intercommunicator.
#pragma once

#include <string_view>

#include "runtime/constructors.hpp"
#include "runtime/parley.hpp"

namespace weft::runtime {

// What the rest have in common. The groups may hold processes of any jobs.
Construction join_parties(Engine& engine, const Group& local, const Parley& parley);

// How the local leader reaches the remote one.
struct Bridge {
  Communicator* communicator = nullptr;
  int remote_leader = 0;
  int tag = 0;
};

// MPI_Intercomm_create. Only the leader's bridge is looked at.
Construction join_communicators(Communicator& local, int leader, Bridge bridge);

// One half of an intercommunicator to be.
struct Party {
  Group group;
  int leader;
};

// MPI_Intercomm_create_from_groups. If either group is empty, so is the result.
Construction join_groups(Engine& engine, Party local, Party remote, std::string_view tag);

}  // namespace weft::runtime
