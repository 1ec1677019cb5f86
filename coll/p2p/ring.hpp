// The ring of a team's ranks, and the phase that ring algorithms end with.
#pragma once

#include <algorithm>
#include <span>

#include "coll/blocks.hpp"
#include "coll/call.hpp"

namespace weft::coll {

// It need not be in rank order, so only an operator that commutes can be applied along it.
class Ring {
 public:
  explicit Ring(const Call& call)
      : order_{call.team().ring_order()}, size_{call.size()}, position_{call.rank()} {
    if (!order_.empty()) {
      position_ = static_cast<int>(std::ranges::find(order_, call.rank()) - order_.begin());
    }
  }

  // The rank so many places further round than this one; `places` may be negative.
  Rank ahead(int places) const {
    const int position = (position_ + places % size_ + size_) % size_;
    return order_.empty() ? position : order_[position];
  }

  Rank next() const { return ahead(1); }
  Rank previous() const { return ahead(-1); }

 private:
  std::span<const Rank> order_;
  int size_;
  int position_;
};

// Each rank starts with its own block of `whole` and, after n - 1 steps, has them all.
inline Task<> ring_allgather_blocks(Call& call, const Blocks& blocks, const Buffer& whole) {
  const Ring ring{call};
  for (int step = 0; step < call.size() - 1; ++step) {
    co_await call.exchange(blocks.of(whole, ring.ahead(-step)), ring.next(),
                           blocks.of(whole, ring.ahead(-step - 1)), ring.previous());
  }
}

}  // namespace weft::coll
