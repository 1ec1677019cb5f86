// The phase that ring algorithms end with.
#pragma once

#include "coll/blocks.hpp"
#include "coll/call.hpp"

namespace weft::coll {

// Each rank starts with its own block of `whole` and, after n - 1 steps, has them all.
inline Task<> pass_blocks_round(Call& call, const Blocks& blocks, const Buffer& whole) {
  for (int step = 0; step < call.size() - 1; ++step) {
    co_await call.exchange(blocks.of(whole, call.ahead(-step)), call.ahead(1),
                           blocks.of(whole, call.ahead(-step - 1)), call.ahead(-1));
  }
}

}  // namespace weft::coll
