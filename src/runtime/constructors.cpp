#include "runtime/constructors.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "runtime/engine.hpp"
#include "runtime/meeting.hpp"

namespace weft::runtime {
namespace {

// What a rank tells the others in a split or a merge.
struct Ballot {
  int color;
  int key;
  pml::MailboxId mailbox;
};

// The ranks of one side that go into a new communicator, in their new order.
struct Selection {
  Group group;
  std::vector<pml::MailboxId> mailboxes;
};

base::Ref<Communicator> child_of(const Communicator& parent, Group group, Group remote_group = {}) {
  auto child =
      base::make_ref<Communicator>(parent.engine(), std::move(group), std::move(remote_group));
  child->error_handler = parent.error_handler;
  return child;
}

bool is_within(Reach reach, boot::Peer peer, boot::Directory& directory) {
  if (reach == Reach::node) {
    return directory.shares_memory_with(peer);
  }
  return reach == Reach::anywhere || directory.is_of_own_job(peer);
}

Selection select(const Group& side, const std::vector<Ballot>& ballots, int color, Reach reach,
                 boot::Directory& directory) {
  std::vector<int> ranks;
  for (int rank = 0; rank < side.size(); ++rank) {
    if (ballots[rank].color == color && is_within(reach, side.members()[rank], directory)) {
      ranks.push_back(rank);
    }
  }
  std::stable_sort(ranks.begin(), ranks.end(),
                   [&](int left, int right) { return ballots[left].key < ballots[right].key; });
  Selection selection{.group = side.include(ranks)};
  selection.mailboxes.reserve(ranks.size());
  for (const int rank : ranks) {
    selection.mailboxes.push_back(ballots[rank].mailbox);
  }
  return selection;
}

// The parent's rank of each of the group's members.
std::vector<int> ranks_in_parent(const Group& group, const Communicator& parent) {
  std::vector<int> ranks = group.ranks_in(parent.group());
  const auto outsider = std::find(ranks.begin(), ranks.end(), MPI_UNDEFINED);
  if (outsider != ranks.end()) {
    base::fail(MPI_ERR_GROUP, "rank {} of the group is not in the communicator",
               outsider - ranks.begin());
  }
  return ranks;
}

// Both sides of an intercommunicator give opposite answers.
bool comes_first(const Communicator& communicator) {
  const boot::Directory& directory = communicator.engine().job();
  return directory.name_of(communicator.group().members().front()) <
         directory.name_of(communicator.remote_group().members().front());
}

}  // namespace

base::Ref<Communicator> unconnected_copy(const Communicator& parent) {
  auto copy = child_of(parent, parent.group(), parent.remote_group());
  copy->topology = parent.topology;
  return copy;
}

base::Task<> connect_members(coll::Call call, base::Ref<Communicator> communicator) {
  const auto mailbox = communicator->engine().messenger().open_mailbox();
  const auto mailboxes = co_await gather_from_sides(call, pml::id_of(*mailbox));
  communicator->connect(mailbox, mailboxes);
}

Construction duplicate(Communicator& parent) {
  auto copy = unconnected_copy(parent);
  co_await connect_members(blocking_call(parent), copy);
  co_return copy;
}

Construction split(Communicator& parent, int color, int key, Reach reach) {
  Engine& engine = parent.engine();
  const auto mailbox = engine.messenger().open_mailbox();
  const Ballot own{color, key, pml::id_of(*mailbox)};
  const Sides<Ballot> ballots = co_await gather_from_sides(blocking_call(parent), own);
  if (color == MPI_UNDEFINED) {
    co_return {};
  }
  const Selection local = select(parent.group(), ballots.local, color, reach, engine.job());
  const Selection remote =
      select(parent.remote_group(), ballots.remote, color, reach, engine.job());
  if (parent.is_inter() && remote.group.empty()) {
    co_return {};
  }
  auto child = child_of(parent, local.group, remote.group);
  child->connect(mailbox, {local.mailboxes, remote.mailboxes});
  co_return child;
}

Construction create(Communicator& parent, Group group) {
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

Construction create_among(Communicator& parent, Group group, int tag) {
  const std::vector<int> ranks = ranks_in_parent(group, parent);
  if (!group.contains_self()) {
    co_return {};
  }
  Roster members;
  members.reserve(ranks.size());
  for (const int rank : ranks) {
    members.push_back(parent.context().members()[rank]);
  }
  Meeting meeting{parent.engine(), parent.context().mailbox(), members,
                  base::format("group {}", tag)};
  auto child = child_of(parent, parent.group().include(ranks));
  co_await connect_members(meeting.call(), child);
  co_return child;
}

Construction create_from_group(Engine& engine, Group group, std::string_view tag) {
  if (!group.contains_self()) {
    co_return {};
  }
  co_await engine.meet(group.members());
  Meeting meeting{engine, group, base::format("group {}", tag)};
  auto communicator = base::make_ref<Communicator>(engine, std::move(group));
  co_await connect_members(meeting.call(), communicator);
  co_return communicator;
}

Construction merge(Communicator& parent, bool high) {
  const auto mailbox = parent.engine().messenger().open_mailbox();
  const Ballot own{.key = high ? 1 : 0, .mailbox = pml::id_of(*mailbox)};
  const Sides<Ballot> ballots = co_await gather_from_sides(blocking_call(parent), own);

  // Each side follows its rank 0, so that all agree even if a side's ranks passed different values.
  const int local_key = ballots.local.front().key;
  const int remote_key = ballots.remote.front().key;
  const bool local_first = local_key == remote_key ? comes_first(parent) : local_key < remote_key;

  Sides<pml::MailboxId> mailboxes;
  for (const Ballot& ballot : local_first ? ballots.local : ballots.remote) {
    mailboxes.local.push_back(ballot.mailbox);
  }
  for (const Ballot& ballot : local_first ? ballots.remote : ballots.local) {
    mailboxes.local.push_back(ballot.mailbox);
  }
  const Group& local = parent.group();
  const Group& remote = parent.remote_group();
  auto child = child_of(parent, local_first ? local.union_with(remote) : remote.union_with(local));
  child->connect(mailbox, mailboxes);
  co_return child;
}

}  // namespace weft::runtime
