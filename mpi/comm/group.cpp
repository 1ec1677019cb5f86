#include "mpi/comm/group.hpp"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <numeric>
#include <utility>

#include "base/error.hpp"

namespace weft::mpi {

struct Group::Members {
  explicit Members(std::vector<boot::Peer> members) : by_rank{std::move(members)} {}

  // Built on first use. Profilers translate one rank for each message, which must not cost a pass
  // over the group, while most groups are never searched.
  const std::vector<int>& ranks_by_peer() const {
    std::call_once(indexed, [this] {
      index.resize(by_rank.size());
      std::iota(index.begin(), index.end(), 0);
      std::sort(index.begin(), index.end(),
                [this](int left, int right) { return by_rank[left] < by_rank[right]; });
    });
    return index;
  }

  std::vector<boot::Peer> by_rank;
  mutable std::vector<int> index;
  mutable std::once_flag indexed;
};

Group::Group(std::vector<boot::Peer> members, boot::Peer self, std::shared_ptr<Session> session)
    : size_{static_cast<int>(members.size())}, self_{self}, session_{std::move(session)} {
  const auto own = std::find(members.begin(), members.end(), self);
  if (own != members.end()) {
    rank_ = static_cast<int>(own - members.begin());
  }
  members_ = std::make_shared<const Members>(std::move(members));
}

Group Group::of_job(const boot::PeerTable& peer_table, std::shared_ptr<Session> session) {
  std::vector<boot::Peer> members(peer_table.job_size());
  for (std::uint32_t rank = 0; rank < members.size(); ++rank) {
    members[rank] = boot::Peer{rank};
  }
  return {std::move(members), peer_table.self(), std::move(session)};
}

Group Group::of_self(const boot::PeerTable& peer_table, std::shared_ptr<Session> session) {
  return {{peer_table.self()}, peer_table.self(), std::move(session)};
}

std::span<const boot::Peer> Group::members() const {
  if (members_ == nullptr) {
    return {};
  }
  return members_->by_rank;
}

int Group::rank_of(boot::Peer peer) const {
  if (empty()) {
    return MPI_UNDEFINED;
  }
  const std::span<const boot::Peer> peers = members();
  const std::vector<int>& ranks = members_->ranks_by_peer();
  const auto found = std::partition_point(ranks.begin(), ranks.end(),
                                          [&](int rank) { return peers[rank] < peer; });
  return found != ranks.end() && peers[*found] == peer ? *found : MPI_UNDEFINED;
}

Group Group::include(std::span<const int> ranks) const {
  mark(ranks);
  std::vector<boot::Peer> chosen;
  chosen.reserve(ranks.size());
  for (const int rank : ranks) {
    chosen.push_back(members()[rank]);
  }
  return {std::move(chosen), self_, session_};
}

Group Group::exclude(std::span<const int> ranks) const {
  return select(mark(ranks), false);
}

Group Group::include(std::span<const RankRange> ranges) const {
  return include(expand(ranges));
}

Group Group::exclude(std::span<const RankRange> ranges) const {
  return exclude(expand(ranges));
}

Group Group::union_with(const Group& other) const {
  if (empty()) {
    return other;
  }
  const Group extra = other.without(*this);
  std::vector<boot::Peer> both{members().begin(), members().end()};
  both.insert(both.end(), extra.members().begin(), extra.members().end());
  return {std::move(both), self_, session_};
}

Group Group::intersection_with(const Group& other) const {
  return select(mark_members_of(other), true);
}

Group Group::without(const Group& other) const {
  return select(mark_members_of(other), false);
}

std::vector<int> Group::translate(std::span<const int> ranks, const Group& other) const {
  std::vector<int> translated;
  translated.reserve(ranks.size());
  for (const int rank : ranks) {
    if (rank == MPI_PROC_NULL) {
      translated.push_back(MPI_PROC_NULL);
    } else {
      check_rank(rank);
      translated.push_back(other.rank_of(members()[rank]));
    }
  }
  return translated;
}

std::vector<int> Group::ranks_in(const Group& other) const {
  std::vector<int> ranks;
  ranks.reserve(size_);
  for (const boot::Peer member : members()) {
    ranks.push_back(other.rank_of(member));
  }
  return ranks;
}

int Group::compare(const Group& other) const {
  if (size_ != other.size_) {
    return MPI_UNEQUAL;
  }
  if (members_ == other.members_ ||
      std::equal(members().begin(), members().end(), other.members().begin())) {
    return MPI_IDENT;
  }
  return without(other).empty() ? MPI_SIMILAR : MPI_UNEQUAL;
}

std::vector<int> Group::expand(std::span<const RankRange> ranges) const {
  std::vector<int> ranks;
  for (const auto [first, last, stride] : ranges) {
    if (stride == 0 || (stride > 0 && last < first) || (stride < 0 && last > first)) {
      base::fail(MPI_ERR_ARG, "a stride of {} does not lead from rank {} to rank {}", stride, first,
                 last);
    }
    const std::int64_t steps = (std::int64_t{last} - first) / stride;
    for (std::int64_t step = 0; step <= steps; ++step) {
      ranks.push_back(static_cast<int>(first + step * stride));
      check_rank(ranks.back());
    }
    // By now some rank is repeated, and mark() will say which.
    if (std::cmp_greater(ranks.size(), size_)) {
      break;
    }
  }
  return ranks;
}

std::vector<bool> Group::mark(std::span<const int> ranks) const {
  std::vector<bool> marks(size_);
  for (const int rank : ranks) {
    check_rank(rank);
    if (marks[rank]) {
      base::fail(MPI_ERR_RANK, "rank {} is listed twice", rank);
    }
    marks[rank] = true;
  }
  return marks;
}

std::vector<bool> Group::mark_members_of(const Group& other) const {
  std::vector<bool> marks;
  marks.reserve(size_);
  for (const boot::Peer member : members()) {
    marks.push_back(other.rank_of(member) != MPI_UNDEFINED);
  }
  return marks;
}

Group Group::select(const std::vector<bool>& marks, bool wanted) const {
  std::vector<boot::Peer> chosen;
  for (int rank = 0; rank < size_; ++rank) {
    if (marks[rank] == wanted) {
      chosen.push_back(members()[rank]);
    }
  }
  return {std::move(chosen), self_, session_};
}

void Group::check_rank(int rank) const {
  if (rank < 0 || rank >= size_) {
    base::fail(MPI_ERR_RANK, "rank {} is not in the group, whose size is {}", rank, size_);
  }
}

}  // namespace weft::mpi
