#include "mpi/comm/constructors.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "runtime/engine.hpp"
#include "runtime/temporary_team.hpp"

namespace weft::mpi {
namespace {

// What a rank tells the others in a split or a merge.
struct SplitEntry {
  int color;
  int key;
  pml::ContextId context_id;
};

// The ranks of one side that go into a new communicator, in their new order.
struct Selection {
  Group group;
  std::vector<pml::ContextId> context_ids;
};

base::Ref<Communicator> child_of(const Communicator& parent, Group group, Group remote_group = {}) {
  auto child =
      base::make_ref<Communicator>(parent.engine(), std::move(group), std::move(remote_group));
  child->error_handler = parent.error_handler;
  return child;
}

bool is_within(SplitScope scope, boot::Peer peer, boot::PeerTable& peer_table) {
  if (scope == SplitScope::node) {
    return peer_table.shares_memory_with(peer);
  }
  return scope == SplitScope::anywhere || peer_table.is_of_own_job(peer);
}

Selection select(const Group& side, const std::vector<SplitEntry>& entries, int color,
                 SplitScope scope, boot::PeerTable& peer_table) {
  std::vector<int> ranks;
  for (int rank = 0; rank < side.size(); ++rank) {
    if (entries[rank].color == color && is_within(scope, side.members()[rank], peer_table)) {
      ranks.push_back(rank);
    }
  }
  std::stable_sort(ranks.begin(), ranks.end(),
                   [&](int left, int right) { return entries[left].key < entries[right].key; });
  Selection selection{.group = side.include(ranks)};
  selection.context_ids.reserve(ranks.size());
  for (const int rank : ranks) {
    selection.context_ids.push_back(entries[rank].context_id);
  }
  return selection;
}

// The parent's rank of each of the group's members.
std::vector<int> ranks_in_parent(const Group& group, const Communicator& parent) {
  std::vector<int> ranks = group.ranks_in(parent.group());
  const auto non_member = std::find(ranks.begin(), ranks.end(), MPI_UNDEFINED);
  if (non_member != ranks.end()) {
    base::fail(MPI_ERR_GROUP, "rank {} of the group is not in the communicator",
               non_member - ranks.begin());
  }
  return ranks;
}

// Both sides of an intercommunicator give opposite answers.
bool comes_first(const Communicator& communicator) {
  const boot::PeerTable& peer_table = communicator.engine().job();
  return peer_table.name_of(communicator.group().members().front()) <
         peer_table.name_of(communicator.remote_group().members().front());
}

}  // namespace

base::Ref<Communicator> unconnected_copy(const Communicator& parent) {
  auto copy = child_of(parent, parent.group(), parent.remote_group());
  copy->topology = parent.topology;
  return copy;
}

base::Task<> connect_members(coll::Call call, base::Ref<Communicator> communicator) {
  const auto match_queues = communicator->engine().pml().open_match_queues();
  const auto context_ids = co_await gather_from_sides(call, pml::id_of(*match_queues));
  communicator->connect(match_queues, context_ids);
}

CommunicatorTask duplicate(Communicator& parent) {
  auto copy = unconnected_copy(parent);
  co_await connect_members(blocking_call(parent), copy);
  co_return copy;
}

CommunicatorTask split(Communicator& parent, int color, int key, SplitScope scope) {
  runtime::Engine& engine = parent.engine();
  const auto match_queues = engine.pml().open_match_queues();
  const SplitEntry own{color, key, pml::id_of(*match_queues)};
  const Sides<SplitEntry> entries = co_await gather_from_sides(blocking_call(parent), own);
  if (color == MPI_UNDEFINED) {
    co_return {};
  }
  const Selection local = select(parent.group(), entries.local, color, scope, engine.job());
  const Selection remote =
      select(parent.remote_group(), entries.remote, color, scope, engine.job());
  if (parent.is_inter() && remote.group.empty()) {
    co_return {};
  }
  auto child = child_of(parent, local.group, remote.group);
  child->connect(match_queues, {local.context_ids, remote.context_ids});
  co_return child;
}

CommunicatorTask create(Communicator& parent, Group group) {
  const std::vector<int> ranks = ranks_in_parent(group, parent);
  int color = MPI_UNDEFINED;
  if (group.contains_self()) {
    // The ranks of an intracommunicator may pass disjoint groups, told apart by their first
    // members.
    color = parent.is_inter() ? 0 : ranks.front();
  }
  auto child = co_await split(parent, color, group.rank());
  if (child && child->group().compare(group) != MPI_IDENT) {
    base::fail(MPI_ERR_GROUP, "the members of the group did not all pass that same group");
  }
  co_return child;
}

CommunicatorTask create_among(Communicator& parent, Group group, int tag) {
  const std::vector<int> ranks = ranks_in_parent(group, parent);
  if (!group.contains_self()) {
    co_return {};
  }
  runtime::AddressList members;
  members.reserve(ranks.size());
  for (const int rank : ranks) {
    members.push_back(parent.context().members()[rank]);
  }
  runtime::TemporaryTeam temporary_team{parent.engine(), parent.context().match_queues(), members,
                                        base::format("group {}", tag)};
  auto child = child_of(parent, parent.group().include(ranks));
  co_await connect_members(temporary_team.call(), child);
  co_return child;
}

CommunicatorTask create_from_group(runtime::Engine& engine, Group group, std::string_view tag) {
  if (!group.contains_self()) {
    co_return {};
  }
  co_await engine.wire_up(group.members());
  runtime::TemporaryTeam temporary_team{engine, group.members(), base::format("group {}", tag)};
  auto communicator = base::make_ref<Communicator>(engine, std::move(group));
  co_await connect_members(temporary_team.call(), communicator);
  co_return communicator;
}

CommunicatorTask merge(Communicator& parent, bool high) {
  const auto match_queues = parent.engine().pml().open_match_queues();
  const SplitEntry own{.key = high ? 1 : 0, .context_id = pml::id_of(*match_queues)};
  const Sides<SplitEntry> entries = co_await gather_from_sides(blocking_call(parent), own);

  // Each side follows its rank 0, so that all agree even if a side's ranks passed different values.
  const int local_key = entries.local.front().key;
  const int remote_key = entries.remote.front().key;
  const bool local_first = local_key == remote_key ? comes_first(parent) : local_key < remote_key;

  Sides<pml::ContextId> context_ids;
  for (const SplitEntry& entry : local_first ? entries.local : entries.remote) {
    context_ids.local.push_back(entry.context_id);
  }
  for (const SplitEntry& entry : local_first ? entries.remote : entries.local) {
    context_ids.local.push_back(entry.context_id);
  }
  const Group& local = parent.group();
  const Group& remote = parent.remote_group();
  auto child = child_of(parent, local_first ? local.union_with(remote) : remote.union_with(local));
  child->connect(match_queues, context_ids);
  co_return child;
}

}  // namespace weft::mpi
