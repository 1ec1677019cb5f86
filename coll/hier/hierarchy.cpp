#include "coll/hier/hierarchy.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "boot/peer_table.hpp"
#include "pml/pml.hpp"

namespace weft::coll {

Hierarchy::Hierarchy(Team& team) : team_{team}, ranks_by_node_(team.size()), rails_{team.size()} {
  // The peer table's node numbers differ from process to process.
  boot::PeerTable& peer_table = team.context().pml().peer_table();
  std::unordered_map<int, int> numbers;
  node_of_.reserve(team.size());
  for (const pml::Address& member : team.context().members()) {
    const auto next = static_cast<int>(numbers.size());
    node_of_.push_back(numbers.try_emplace(peer_table.node_of(member.peer), next).first->second);
  }

  // A counting sort.
  node_starts_.resize(numbers.size() + 1);
  for (const int node : node_of_) {
    ++node_starts_[node + 1];
  }
  std::partial_sum(node_starts_.begin(), node_starts_.end(), node_starts_.begin());
  std::vector<int> ends = node_starts_;
  for (Rank rank = 0; rank < team.size(); ++rank) {
    ranks_by_node_[ends[node_of_[rank]]++] = rank;
  }

  for (int node = 0; node < nodes(); ++node) {
    rails_ = std::min(rails_, ranks_on(node));
  }
  own_ = node_and_local_rank_of(team.rank());
  keeps_rank_order_ = std::ranges::is_sorted(node_of_);
}

NodeAndLocalRank Hierarchy::node_and_local_rank_of(Rank rank) const {
  const int node = node_of_[rank];
  const auto first = ranks_by_node_.begin() + node_starts_[node];
  return {node, static_cast<int>(std::lower_bound(first, first + ranks_on(node), rank) - first)};
}

template <class RankOf>
std::unique_ptr<Subteam> Hierarchy::subteam(Rank rank, int size, RankOf rank_of) const {
  std::vector<pml::Address> members;
  members.reserve(size);
  for (Rank member = 0; member < size; ++member) {
    members.push_back(team_.context().members()[rank_of(member)]);
  }
  return std::make_unique<Subteam>(team_, rank, std::move(members));
}

Team& Hierarchy::node_team() {
  if (!node_team_) {
    node_team_ = subteam(own_.index, ranks_on(own_.node),
                         [this](int index) { return rank_at(own_.node, index); });
  }
  return node_team_->team;
}

Team& Hierarchy::rail_team() {
  if (!rail_team_) {
    rail_team_ =
        subteam(own_.node, nodes(), [this](int node) { return rank_at(node, own_.index); });
  }
  return rail_team_->team;
}

}  // namespace weft::coll
