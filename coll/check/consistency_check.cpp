#include "coll/check/consistency_check.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "coll/values.hpp"
#include "pml/pml.hpp"
#include "pml/protocol/checksum.hpp"

namespace weft::coll {
namespace {

constexpr std::int64_t unspecified = -1;

// A message stays a few lines long in a job of any size.
constexpr std::size_t most_rank_sets_named = 4;
constexpr std::size_t most_runs_named = 6;

// Users' functions have different addresses in different processes, so this is all that is known.
constexpr auto reduction_names = std::to_array<std::string_view>(
    {"MPI_SUM", "MPI_PROD", "MPI_MIN", "MPI_MAX", "MPI_LAND", "MPI_LOR", "MPI_LXOR", "MPI_BAND",
     "MPI_BOR", "MPI_BXOR", "MPI_MINLOC", "MPI_MAXLOC", "a user's commutative operator",
     "a user's non-commutative operator"});

std::int64_t number_of(const Reducer& reducer) {
  if (reducer.is_user()) {
    return std::ssize(reduction_names) - (reducer.commutative() ? 2 : 1);
  }
  return std::ranges::find(reduction_names, reducer.operator_name()) - reduction_names.begin();
}

// The two sides of an intercommunicator get opposite answers.
bool is_first_group(Team& team) {
  const boot::PeerTable& peer_table = team.context().pml().peer_table();
  return peer_table.name_of(team.local().context().members().front().peer) <
         peer_table.name_of(team.context().members().front().peer);
}

// "0-2, 5 and 7", for ranks in rising order.
std::string runs_of(const std::vector<Rank>& ranks) {
  std::string text;
  std::size_t next = 0;
  for (std::size_t runs = 0; next < ranks.size() && runs < most_runs_named; ++runs) {
    const std::size_t first = next++;
    while (next < ranks.size() && ranks[next] == ranks[next - 1] + 1) {
      ++next;
    }
    text += base::format("{}{}", runs == 0 ? "" : ", ", ranks[first]);
    text += next - first > 1 ? base::format("-{}", ranks[next - 1]) : "";
  }
  return next < ranks.size() ? base::format("{} and {} more", text, ranks.size() - next) : text;
}

std::string ranks_of_one_group(const std::vector<Rank>& ranks, std::string_view kind) {
  return base::format("{}rank{} {}", kind, ranks.size() == 1 ? "" : "s", runs_of(ranks));
}

// For Call::attempt, so that the other ranks learn of a failure.
Task<> take_checksum(const Buffer& data, pml::Checksum& checksum) {
  checksum = co_await pml::checksum_of(data);
}

Task<> already_arrived() {
  co_return;
}

}  // namespace

ConsistencyCheck::ConsistencyCheck(Team& team, profile::Call function,
                                   const CallSignature& signature, std::string comm_name)
    : team_{&team},
      tag_{pml::internal_tag(pml::InternalTagSpace::consistency_check, team.next_check_number())},
      comm_name_{std::move(comm_name)},
      broadcast_{signature.broadcast},
      has_sizes_only_{signature.has_sizes_only} {
  if (team.is_inter() && is_first_group(team)) {
    first_peer_ = team.local().size();
  } else if (team.is_inter()) {
    first_local_ = team.size();
  }
  own_signature_ = {
      .function = static_cast<std::int64_t>(function),
      .root = unspecified,
      .bytes = signature.bytes ? static_cast<std::int64_t>(*signature.bytes) : unspecified,
      .reduction = signature.reducer != nullptr ? number_of(*signature.reducer) : unspecified};
  if (signature.root && signature.root != proc_null) {
    own_signature_.root =
        signature.root == MPI_ROOT ? first_local_ + team.rank() : first_peer_ + *signature.root;
  }
  sends_ = through_both_groups(signature.sends);
  receives_ = through_both_groups(signature.receives);
}

auto ConsistencyCheck::compare_calls() const -> Task<std::vector<ExpectedBlock>> {
  std::optional<Subteam> both_groups;
  if (team_->is_inter()) {
    std::vector<pml::Address> members = team_->context().members();
    const std::vector<pml::Address>& local = team_->local().context().members();
    members.insert(members.begin() + first_local_, local.begin(), local.end());
    both_groups.emplace(*team_, first_local_ + team_->rank(), std::move(members));
  }
  const Call call = Call{both_groups ? both_groups->team : *team_, tag_}.for_agreement();
  co_return co_await compare(call);
}

Task<> ConsistencyCheck::verify(const std::vector<ExpectedBlock>& blocks) {
  for (const ExpectedBlock& block : blocks) {
    const pml::Status message{.source = block.source, .bytes = block.buffer.bytes};
    Task<> verification =
        pml::verify_after(already_arrived(), block.buffer, block.checksum, message);
    co_await verification;
  }
}

Task<> ConsistencyCheck::around(Task<> collective) const {
  const std::vector<ExpectedBlock> expected = co_await compare_calls();
  co_await collective;
  co_await verify(expected);
}

auto ConsistencyCheck::compare(Call call) const -> Task<std::vector<ExpectedBlock>> {
  RankSignature own = own_signature_;
  if (broadcast_.bytes != 0 && own.root == call.rank()) {
    co_await call.attempt(take_checksum(broadcast_, own.broadcast));
  }
  const std::vector<RankSignature> signatures = co_await allgather_values(call, own);
  compare_signatures(signatures);

  // All have called the same function, so either all have blocks or none has.
  if (!sends_.empty()) {
    co_return co_await compare_blocks(call);
  }
  std::vector<ExpectedBlock> expected;
  if (const auto root = static_cast<Rank>(own.root); broadcast_.bytes != 0 && root != call.rank()) {
    expected.push_back({broadcast_, signatures[root].broadcast, root - first_peer_});
  }
  co_return expected;
}

auto ConsistencyCheck::compare_blocks(Call call) const -> Task<std::vector<ExpectedBlock>> {
  std::vector<SentBlock> sent(sends_.size());
  for (Rank rank = 0; rank < call.size(); ++rank) {
    const Buffer& block = sends_[rank];
    sent[rank].bytes = block.bytes;
    if (rank != 0 && block.bytes == sends_[rank - 1].bytes && same_start(block, sends_[rank - 1])) {
      sent[rank] = sent[rank - 1];
    } else if (!has_sizes_only_) {
      co_await call.attempt(take_checksum(block, sent[rank].checksum));
    }
  }
  const std::vector<SentBlock> coming = co_await alltoall_values(call, sent);

  SizeMismatch own;
  std::vector<ExpectedBlock> expected;
  for (Rank rank = 0; rank < call.size() && own.sender == unspecified; ++rank) {
    if (coming[rank].bytes != receives_[rank].bytes) {
      own = {rank, coming[rank].bytes, receives_[rank].bytes};
    } else if (coming[rank].bytes != 0 && !has_sizes_only_) {
      expected.push_back({receives_[rank], coming[rank].checksum, rank - first_peer_});
    }
  }
  const std::vector<SizeMismatch> size_mismatches = co_await allgather_values(call, own);
  throw_on_size_mismatch(size_mismatches);
  co_return expected;
}

void ConsistencyCheck::compare_signatures(const std::vector<RankSignature>& signatures) const {
  require_same(signatures, &RankSignature::function, "call", [](std::int64_t function) {
    return std::string{profile::name_of(static_cast<profile::Call>(function))};
  });
  require_same(signatures, &RankSignature::root, "root", [&](std::int64_t root) {
    return team_->is_inter() ? ranks_named({static_cast<Rank>(root)}) : std::to_string(root);
  });
  require_same(signatures, &RankSignature::bytes, "size",
               [](std::int64_t bytes) { return base::format("{} bytes", bytes); });
  require_same(signatures, &RankSignature::reduction, "operator",
               [](std::int64_t reduction) { return std::string{reduction_names.at(reduction)}; });

  for (const RankSignature& rank_signature : signatures) {
    if (rank_signature.root != unspecified && signatures[rank_signature.root].root == unspecified) {
      throw_not_same("root", base::format("{} is named as the root, but passes MPI_PROC_NULL",
                                          ranks_named({static_cast<Rank>(rank_signature.root)})));
    }
  }
}

// The smallest set of ranks comes first, since it is the likeliest to be wrong.
template <class Describe>
void ConsistencyCheck::require_same(const std::vector<RankSignature>& signatures,
                                    std::int64_t RankSignature::*field, std::string_view subject,
                                    Describe describe) const {
  std::map<std::int64_t, std::vector<Rank>> by_value;
  for (Rank rank = 0; std::cmp_less(rank, signatures.size()); ++rank) {
    if (signatures[rank].*field != unspecified) {
      by_value[signatures[rank].*field].push_back(rank);
    }
  }
  if (by_value.size() < 2) {
    return;
  }
  std::vector<std::pair<std::int64_t, std::vector<Rank>>> rank_sets{by_value.begin(),
                                                                    by_value.end()};
  std::ranges::sort(rank_sets, {}, [](const auto& rank_set) {
    return std::pair{rank_set.second.size(), rank_set.second.front()};
  });
  std::string detail;
  for (std::size_t index = 0; index < std::min(rank_sets.size(), most_rank_sets_named); ++index) {
    const auto& [value, ranks] = rank_sets[index];
    detail +=
        base::format("{}{} on {}", index == 0 ? "" : "; ", describe(value), ranks_named(ranks));
  }
  throw_not_same(subject,
                 rank_sets.size() > most_rank_sets_named ? detail + "; and others" : detail);
}

void ConsistencyCheck::throw_on_size_mismatch(
    const std::vector<SizeMismatch>& size_mismatches) const {
  std::string detail;
  std::size_t found = 0;
  for (Rank rank = 0; std::cmp_less(rank, size_mismatches.size()); ++rank) {
    const SizeMismatch& size_mismatch = size_mismatches[rank];
    if (size_mismatch.sender != unspecified && ++found <= most_rank_sets_named) {
      detail += base::format("{}{} sends {} bytes to {}, which expects {}", found == 1 ? "" : "; ",
                             ranks_named({static_cast<Rank>(size_mismatch.sender)}),
                             size_mismatch.sent, ranks_named({rank}), size_mismatch.expected);
    }
  }
  if (found != 0) {
    throw_not_same("size", found > most_rank_sets_named ? detail + "; and others" : detail);
  }
}

void ConsistencyCheck::throw_not_same(std::string_view subject, std::string_view detail) const {
  base::fail(MPI_ERR_NOT_SAME, "WEFT_CHECK: the ranks of {} disagree about the {}: {}", comm_name_,
             subject, detail);
}

std::vector<Buffer> ConsistencyCheck::through_both_groups(std::vector<Buffer> blocks) const {
  if (team_->is_inter() && !blocks.empty()) {
    blocks.insert(blocks.begin() + first_local_, team_->local().size(), Buffer{});
  }
  return blocks;
}

// On an intercommunicator, as this rank sees them.
std::string ConsistencyCheck::ranks_named(const std::vector<Rank>& ranks) const {
  if (!team_->is_inter()) {
    return ranks_of_one_group(ranks, "");
  }
  std::vector<Rank> local;
  std::vector<Rank> remote;
  for (const Rank rank : ranks) {
    if (rank >= first_peer_ && rank < first_peer_ + team_->size()) {
      remote.push_back(rank - first_peer_);
    } else {
      local.push_back(rank - first_local_);
    }
  }
  const std::string here = local.empty() ? "" : ranks_of_one_group(local, "local ");
  const std::string there = remote.empty() ? "" : ranks_of_one_group(remote, "remote ");
  return here + (local.empty() || remote.empty() ? "" : " and ") + there;
}

}  // namespace weft::coll
