#include "mpi/comm/intercommunicators.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "mpi/comm/address_exchange.hpp"
#include "runtime/engine.hpp"
#include "runtime/temporary_team.hpp"

namespace weft::mpi {
namespace {

using PackedAddressList = std::vector<std::byte>;

// The leader's route to the other leader, through matching queues that both have open already.
struct LeaderLink {
  std::shared_ptr<pml::MatchQueues> match_queues;
  pml::Address other_leader;
  std::string string_tag;
};

void check_leader(int leader, const Group& group, std::string_view side) {
  if (leader < 0 || leader >= group.size()) {
    base::fail(MPI_ERR_RANK, "the {} leader is rank {}, but the ranks there are 0 to {}", side,
               leader, group.size() - 1);
  }
}

base::Task<PackedAddressList> swap_with_other_leader(runtime::Engine& engine,
                                                     const LeaderLink& leader_link,
                                                     PackedAddressList own) {
  const boot::PeerTable& peer_table = engine.job();
  if (leader_link.other_leader.peer == peer_table.self()) {
    // The whole group then finds that it overlaps itself, and no rank is left waiting.
    co_return own;
  }
  runtime::AddressList leaders{{peer_table.self(), pml::id_of(*leader_link.match_queues)},
                               leader_link.other_leader};
  int other = 1;
  if (peer_table.name_of(leader_link.other_leader.peer) < peer_table.name_of(peer_table.self())) {
    std::swap(leaders[0], leaders[1]);
    other = 0;
  }
  const std::vector<boot::Peer> pair{leaders[0].peer, leaders[1].peer};
  co_await engine.wire_up(pair);
  runtime::TemporaryTeam temporary_team{engine, leader_link.match_queues, leaders,
                                        leader_link.string_tag};
  std::vector<PackedAddressList> both =
      co_await coll::allgather_lists(temporary_team.call(), std::move(own));
  co_return std::move(both[other]);
}

// `call` is among the local group, and only its leader has a LeaderLink.
CommunicatorTask join(runtime::Engine& engine, coll::Call call, const GroupAndLeader& local,
                      const std::optional<LeaderLink>& leader_link) {
  const LeaderExchange leader_exchange{call, local.leader, [&](PackedAddressList own) {
                                         return swap_with_other_leader(engine, leader_link.value(),
                                                                       std::move(own));
                                       }};
  co_return co_await join_through_leaders(engine, local.group, leader_exchange);
}

Group remote_group_of(const runtime::AddressList& address_list, const Group& local,
                      const boot::PeerTable& peer_table) {
  std::vector<boot::Peer> peers;
  peers.reserve(address_list.size());
  for (const pml::Address& member : address_list) {
    if (const int rank = local.rank_of(member.peer); rank != MPI_UNDEFINED) {
      base::fail(MPI_ERR_GROUP, "local rank {} is in the remote group too; they must be disjoint",
                 rank);
    }
    peers.push_back(member.peer);
  }
  return {std::move(peers), peer_table.self(), local.session()};
}

bool is_within_own_job(const Group& group, const boot::PeerTable& peer_table) {
  return std::ranges::all_of(group.members(),
                             [&](boot::Peer peer) { return peer_table.is_of_own_job(peer); });
}

}  // namespace

CommunicatorTask join_through_leaders(runtime::Engine& engine, const Group& local,
                                      const LeaderExchange& leader_exchange) {
  boot::PeerTable& peer_table = engine.job();
  const auto match_queues = engine.pml().open_match_queues();
  Sides<pml::ContextId> context_ids;
  context_ids.local =
      co_await coll::allgather_values(leader_exchange.call, pml::id_of(*match_queues));

  PackedAddressList packed = runtime::pack_address_list(
      runtime::address_list_of(local.members(), context_ids.local), peer_table);
  packed = co_await leader_exchange.swap(std::move(packed));
  const runtime::AddressList address_list = runtime::unpack_address_list(packed, peer_table);
  for (const pml::Address& member : address_list) {
    context_ids.remote.push_back(member.context_id);
  }
  Group remote = remote_group_of(address_list, local, peer_table);
  const Group both = local.union_with(remote);
  co_await engine.wire_up(both.members());
  if (!is_within_own_job(local, peer_table) || !is_within_own_job(remote, peer_table)) {
    co_await exchange_addresses(engine, leader_exchange);
    // A name stands for another peer now, if its process has started a new engine.
    remote = remote_group_of(runtime::unpack_address_list(packed, peer_table), local, peer_table);
    engine.connected_jobs().connect(remote.members());
  }
  auto joined = base::make_ref<Communicator>(engine, local, remote);
  joined->connect(match_queues, context_ids);
  co_return joined;
}

CommunicatorTask join_communicators(Communicator& local, int leader, PeerCommunicator peer_comm) {
  check_leader(leader, local.group(), "local");
  std::optional<LeaderLink> leader_link;
  if (local.rank() == leader) {
    check_leader(peer_comm.remote_leader, peer_comm.communicator->peer_group(), "remote");
    const pml::Context& context = peer_comm.communicator->context();
    leader_link = LeaderLink{context.match_queues(), context.members()[peer_comm.remote_leader],
                             base::format("leaders {}", peer_comm.tag)};
  }
  const GroupAndLeader local_side{local.group(), leader};
  auto joined = co_await join(local.engine(), blocking_call(local), local_side, leader_link);
  joined->error_handler = local.error_handler;
  co_return joined;
}

CommunicatorTask join_groups(runtime::Engine& engine, GroupAndLeader local, GroupAndLeader remote,
                             std::string_view tag) {
  if (local.group.empty() || remote.group.empty()) {
    co_return {};
  }
  if (!local.group.contains_self()) {
    base::fail(MPI_ERR_GROUP, "this process is not in the local group");
  }
  check_leader(local.leader, local.group, "local");
  std::optional<LeaderLink> leader_link;
  if (local.group.rank() == local.leader) {
    check_leader(remote.leader, remote.group, "remote");
    leader_link = LeaderLink{engine.pml().well_known_match_queues(pml::bootstrap_context_id),
                             {remote.group.members()[remote.leader], pml::bootstrap_context_id},
                             base::format("leaders {}", tag)};
  }
  co_await engine.wire_up(local.group.members());
  runtime::TemporaryTeam temporary_team{engine, local.group.members(),
                                        base::format("party {}", tag)};
  co_return co_await join(engine, temporary_team.call(), local, leader_link);
}

}  // namespace weft::mpi
