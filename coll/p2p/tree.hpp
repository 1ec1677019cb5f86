// A binomial tree whose subtrees are runs of consecutive ranks, whatever the root.
//
// At level k the ranks form groups of 2^k. A group's head is the root if that is in it, and else
// its first rank. Of the heads of a group's two halves, one heads the group and the other is its
// child. So reductions keep rank order, and gathered blocks need no rotation.
#pragma once

#include <algorithm>

#include "coll/call.hpp"

namespace weft::coll {

struct Subtree {
  Rank head = proc_null;
  Rank first = 0;
  int count = 0;

  bool contains(Rank rank) const { return first <= rank && rank < first + count; }
};

// The tree as one rank sees it.
class BinomialTree {
 public:
  BinomialTree(Rank rank, int ranks, Rank root) : rank_{rank}, ranks_{ranks}, root_{root} {
    while ((1 << height_) < ranks && group(rank, height_ + 1).head == rank) {
      ++height_;
    }
  }

  Rank parent() const { return rank_ == root_ ? proc_null : group(rank_, height_ + 1).head; }
  Subtree own() const { return group(rank_, height_); }

  // There is a child at each level below the height, or an empty subtree that nobody heads.
  int height() const { return height_; }
  Subtree child(int level) const { return group(rank_ ^ (1 << level), level); }

 private:
  Subtree group(Rank member, int level) const {
    const Rank first = member >> level << level;
    if (first >= ranks_) {
      return {.head = proc_null, .first = rank_, .count = 0};
    }
    return {.head = root_ >> level == member >> level ? root_ : first,
            .first = first,
            .count = std::min(1 << level, ranks_ - first)};
  }

  Rank rank_;
  int ranks_;
  Rank root_;
  int height_ = 0;
};

}  // namespace weft::coll
