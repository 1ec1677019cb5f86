// Lets any number of ranks run an algorithm that is made for a power of two.
#pragma once

#include <bit>

#include "coll/call.hpp"

namespace weft::coll {

// The first ranks pair up, until there are as many pairs and single ranks as a hypercube has
// corners. One rank of a pair works for both while its twin sits out. Corners are in rank order.
class Hypercube {
 public:
  // `worker` is a rank that must not sit out.
  Hypercube(const Call& call, Rank worker)
      : rank_{call.rank()},
        worker_{worker},
        corners_{static_cast<int>(std::bit_floor(static_cast<unsigned>(call.size())))},
        pairs_{call.size() - corners_} {}

  int corners() const { return corners_; }
  int corner_of(Rank rank) const { return rank < 2 * pairs_ ? rank / 2 : rank - pairs_; }
  int corner() const { return corner_of(rank_); }

  Rank twin() const { return rank_ < 2 * pairs_ ? rank_ ^ 1 : nobody; }
  bool sits_out() const { return rank_at(corner()) != rank_; }

  // The rank at the corner that differs from this one's in `bit`.
  Rank across(int bit) const { return rank_at(corner() ^ bit); }

 private:
  Rank rank_at(int corner) const {
    if (corner >= pairs_) {
      return corner + pairs_;
    }
    return corner == corner_of(worker_) ? worker_ : 2 * corner;
  }

  Rank rank_;
  Rank worker_;
  int corners_;
  int pairs_;
};

}  // namespace weft::coll
