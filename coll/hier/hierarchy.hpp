// How the ranks of a team lie on its nodes, and the two subteams that each rank belongs to.
//
// A rank's *node team* is the ranks on its node. A *rail* is the ranks of one local index, one from
// each node, which on a usual cluster have a NIC each and a switch in common. There are as many
// rails as the smallest node has ranks: all the data must pass through that node, so more would not
// help. Ranks with a higher local index are on no rail.
#pragma once

#include <memory>
#include <vector>

#include "base/immovable.hpp"
#include "coll/team.hpp"

namespace weft::coll {

// Nodes are numbered in the order of their lowest ranks, and a node's ranks in rank order.
struct NodeAndLocalRank {
  int node;   // Its rank on its rail.
  int index;  // Its rank in its node team.
};

// Every rank builds the same hierarchy without a message, in linear time and memory.
class Hierarchy : base::Immovable {
 public:
  explicit Hierarchy(Team& team);

  int nodes() const { return static_cast<int>(node_starts_.size()) - 1; }
  int rails() const { return rails_; }
  int ranks_on(int node) const { return node_starts_[node + 1] - node_starts_[node]; }

  NodeAndLocalRank own() const { return own_; }
  NodeAndLocalRank node_and_local_rank_of(Rank rank) const;
  Rank rank_at(int node, int index) const { return ranks_by_node_[node_starts_[node] + index]; }

  bool is_on_a_rail() const { return own_.index < rails_; }
  bool nodes_are_equal() const { return nodes() * rails_ == team_.size(); }

  // Whether each node has consecutive ranks, so that a hierarchical reduction keeps rank order.
  bool keeps_rank_order() const { return keeps_rank_order_; }

  // Both are made on first use. Only a rank that is on a rail may ask for its team.
  Team& node_team();
  Team& rail_team();

 private:
  template <class RankOf>
  std::unique_ptr<Subteam> subteam(Rank rank, int size, RankOf rank_of) const;

  Team& team_;
  std::vector<int> node_of_;
  std::vector<Rank> ranks_by_node_;
  std::vector<int> node_starts_;  // In ranks_by_node_, and then its end.
  NodeAndLocalRank own_{};
  int rails_;
  bool keeps_rank_order_ = false;
  std::unique_ptr<Subteam> node_team_;
  std::unique_ptr<Subteam> rail_team_;
};

}  // namespace weft::coll
