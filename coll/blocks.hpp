// How a run of packed bytes is cut into consecutive blocks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>

#include "base/bytes.hpp"
#include "coll/args.hpp"

namespace weft::coll {

class Blocks {
 public:
  // The block of each of `ranks` in a collective that has blocks.
  static Blocks of_ranks(const Args& args, int ranks) {
    return Blocks{args.bytes, args.bytes * ranks, args.bounds};
  }

  // `count` shares of `bytes`, cut at multiples of grain(unit). The last may be short or empty.
  static Blocks shares(std::size_t bytes, int count, std::size_t unit) {
    return Blocks{base::round_up(base::divide_up(bytes, count), grain(unit)), bytes, {}};
  }

  static std::size_t grain(std::size_t unit) {
    constexpr std::size_t vector_bytes = 16;  // Keeps every share as well aligned as the first.
    return std::lcm(unit, vector_bytes);
  }

  std::size_t start(int block) const {
    return bounds_.empty() ? std::min(block * stride_, total_bytes_) : bounds_[block];
  }

  std::size_t bytes(int first, int count = 1) const { return start(first + count) - start(first); }

  Buffer of(const Buffer& whole, int first, int count = 1) const {
    return whole.slice(start(first), bytes(first, count));
  }

 private:
  Blocks(std::size_t stride, std::size_t total_bytes, std::span<const std::size_t> bounds)
      : stride_{stride}, total_bytes_{total_bytes}, bounds_{bounds} {}

  std::size_t stride_;
  std::size_t total_bytes_;
  std::span<const std::size_t> bounds_;
};

}  // namespace weft::coll
