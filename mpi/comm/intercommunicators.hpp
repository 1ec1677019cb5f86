// Joins two disjoint groups, whose leaders can reach each other, into an intercommunicator.
#pragma once

#include <string_view>

#include "mpi/comm/constructors.hpp"
#include "mpi/comm/leader_exchange.hpp"

namespace weft::mpi {

// The common part of the functions below. The groups may hold processes of any jobs.
CommunicatorTask join_through_leaders(runtime::Engine& engine, const Group& local,
                                      const LeaderExchange& leader_exchange);

// How the local leader reaches the remote one.
struct PeerCommunicator {
  Communicator* communicator = nullptr;
  int remote_leader = 0;
  int tag = 0;
};

// MPI_Intercomm_create. Only the leader's `peer_comm` is used.
CommunicatorTask join_communicators(Communicator& local, int leader, PeerCommunicator peer_comm);

// One side of the new intercommunicator.
struct GroupAndLeader {
  Group group;
  int leader;
};

// MPI_Intercomm_create_from_groups. If either group is empty, so is the result.
CommunicatorTask join_groups(runtime::Engine& engine, GroupAndLeader local, GroupAndLeader remote,
                             std::string_view tag);

}  // namespace weft::mpi
