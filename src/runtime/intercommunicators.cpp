#include "runtime/intercommunicators.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "runtime/engine.hpp"
#include "runtime/introductions.hpp"
#include "runtime/meeting.hpp"

namespace weft::runtime {
namespace {

using PackedRoster = std::vector<std::byte>;

// The leader's way to the other leader, through mailboxes that both have open already.
struct Line {
  std::shared_ptr<pml::Mailbox> mailbox;
  pml::Address other_leader;
  std::string subject;
};

void check_leader(int leader, const Group& group, std::string_view side) {
  if (leader < 0 || leader >= group.size()) {
    base::fail(MPI_ERR_RANK, "the {} leader is rank {}, but the ranks there are 0 to {}", side,
               leader, group.size() - 1);
  }
}

base::Task<PackedRoster> swap_with_other_leader(Engine& engine, const Line& line,
                                                PackedRoster own) {
  const boot::Directory& directory = engine.job();
  if (line.other_leader.peer == directory.self()) {
    // The whole group then finds that it overlaps itself, and no rank is left waiting.
    co_return own;
  }
  Roster leaders{{directory.self(), pml::id_of(*line.mailbox)}, line.other_leader};
  int other = 1;
  if (directory.name_of(line.other_leader.peer) < directory.name_of(directory.self())) {
    std::swap(leaders[0], leaders[1]);
    other = 0;
  }
  const std::vector<boot::Peer> pair{leaders[0].peer, leaders[1].peer};
  co_await engine.meet(pair);
  Meeting meeting{engine, line.mailbox, leaders, line.subject};
  std::vector<PackedRoster> both = co_await coll::allgather_lists(meeting.call(), std::move(own));
  co_return std::move(both[other]);
}

// `call` is one among the local party, and only its leader has a line.
Construction join(Engine& engine, coll::Call call, const Party& local,
                  const std::optional<Line>& line) {
  const Parley parley{call, local.leader, [&](PackedRoster own) {
                        return swap_with_other_leader(engine, line.value(), std::move(own));
                      }};
  co_return co_await join_parties(engine, local.group, parley);
}

Group remote_group_of(const Roster& roster, const Group& local, const boot::Directory& directory) {
  std::vector<boot::Peer> peers;
  peers.reserve(roster.size());
  for (const pml::Address& member : roster) {
    if (const int rank = local.rank_of(member.peer); rank != MPI_UNDEFINED) {
      base::fail(MPI_ERR_GROUP, "local rank {} is in the remote group too; they must be disjoint",
                 rank);
    }
    peers.push_back(member.peer);
  }
  return {std::move(peers), directory.self(), local.session()};
}

bool is_within_own_job(const Group& group, const boot::Directory& directory) {
  return std::ranges::all_of(group.members(),
                             [&](boot::Peer peer) { return directory.is_of_own_job(peer); });
}

}  // namespace

Construction join_parties(Engine& engine, const Group& local, const Parley& parley) {
  boot::Directory& directory = engine.job();
  const auto mailbox = engine.messenger().open_mailbox();
  Sides<pml::MailboxId> mailboxes;
  mailboxes.local = co_await coll::allgather_values(parley.call, pml::id_of(*mailbox));

  PackedRoster packed = pack_roster(roster_of(local, mailboxes.local), directory);
  packed = co_await parley.swap(std::move(packed));
  const Roster roster = unpack_roster(packed, directory);
  for (const pml::Address& member : roster) {
    mailboxes.remote.push_back(member.mailbox);
  }
  Group remote = remote_group_of(roster, local, directory);
  const Group both = local.union_with(remote);
  co_await engine.meet(both.members());
  if (!is_within_own_job(local, directory) || !is_within_own_job(remote, directory)) {
    co_await introduce(engine, parley);
    // A name stands for another peer now, if its process has started a new engine.
    remote = remote_group_of(unpack_roster(packed, directory), local, directory);
    engine.acquaintances().meet(remote.members());
  }
  auto joined = base::make_ref<Communicator>(engine, local, remote);
  joined->connect(mailbox, mailboxes);
  co_return joined;
}

Construction join_communicators(Communicator& local, int leader, Bridge bridge) {
  check_leader(leader, local.group(), "local");
  std::optional<Line> line;
  if (local.rank() == leader) {
    check_leader(bridge.remote_leader, bridge.communicator->peer_group(), "remote");
    const pml::Context& context = bridge.communicator->context();
    line = Line{context.mailbox(), context.members()[bridge.remote_leader],
                base::format("leaders {}", bridge.tag)};
  }
  const Party party{local.group(), leader};
  auto joined = co_await join(local.engine(), blocking_call(local), party, line);
  joined->error_handler = local.error_handler;
  co_return joined;
}

Construction join_groups(Engine& engine, Party local, Party remote, std::string_view tag) {
  if (local.group.empty() || remote.group.empty()) {
    co_return {};
  }
  if (!local.group.contains_self()) {
    base::fail(MPI_ERR_GROUP, "this process is not in the local group");
  }
  check_leader(local.leader, local.group, "local");
  std::optional<Line> line;
  if (local.group.rank() == local.leader) {
    check_leader(remote.leader, remote.group, "remote");
    line = Line{engine.messenger().well_known_mailbox(pml::bootstrap_mailbox),
                {remote.group.members()[remote.leader], pml::bootstrap_mailbox},
                base::format("leaders {}", tag)};
  }
  co_await engine.meet(local.group.members());
  Meeting meeting{engine, local.group, base::format("party {}", tag)};
  co_return co_await join(engine, meeting.call(), local, line);
}

}  // namespace weft::runtime
