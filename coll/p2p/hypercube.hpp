// Lets any number of ranks run an algorithm that is made for a power of two.
#pragma once

#include <bit>

#include "coll/call.hpp"

namespace weft::coll {

// The first ranks pair up, until the number of pairs and single ranks is a power of two. Each of
// those is a virtual rank. One rank of a pair works for both, and the other is *extra*. Virtual
// ranks are in rank order.
class Hypercube {
 public:
  // `worker` is a rank that must not be extra.
  Hypercube(const Call& call, Rank worker)
      : rank_{call.rank()},
        worker_{worker},
        virtual_size_{static_cast<int>(std::bit_floor(static_cast<unsigned>(call.size())))},
        pairs_{call.size() - virtual_size_} {}

  int virtual_size() const { return virtual_size_; }
  int virtual_rank_of(Rank rank) const { return rank < 2 * pairs_ ? rank / 2 : rank - pairs_; }
  int virtual_rank() const { return virtual_rank_of(rank_); }

  Rank partner() const { return rank_ < 2 * pairs_ ? rank_ ^ 1 : proc_null; }
  bool is_extra() const { return rank_at(virtual_rank()) != rank_; }

  // The rank whose virtual rank differs from this one's in `bit`.
  Rank across(int bit) const { return rank_at(virtual_rank() ^ bit); }

 private:
  Rank rank_at(int virtual_rank) const {
    if (virtual_rank >= pairs_) {
      return virtual_rank + pairs_;
    }
    return virtual_rank == virtual_rank_of(worker_) ? worker_ : 2 * virtual_rank;
  }

  Rank rank_;
  Rank worker_;
  int virtual_size_;
  int pairs_;
};

}  // namespace weft::coll
