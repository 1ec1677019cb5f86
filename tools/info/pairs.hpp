// Which pairs of ranks are tried, in which round, and which of them count as slow.
#pragma once

#include <string>
#include <vector>

#include "tools/info/findings.hpp"

namespace weft::info {

// Up to this many ranks, every pair is tried.
inline constexpr int most_ranks_for_all_pairs = 64;

// In a round, each rank meets the one whose number is its own XOR the round's mask, if there is
// one. A larger job tries all pairs within each block of 64 ranks, and one more round for each
// doubling, so that every rank meets distant ones too.
std::vector<int> round_masks(int ranks);

struct Measurement {
  int first = 0;
  int second = 0;
  std::string kind;  // Only pairs of one kind are compared: "host memory within a node".
  double microseconds = 0;
  double gigabytes_per_second = 0;

  std::string slow_path;  // What the two announced, if anything.
  std::string remedy;
  std::string noise;  // Why the figures say nothing of the hardware, if they do not.
};

// For pairs of one kind.
Findings check_pairs(const std::vector<Measurement>& pairs);

}  // namespace weft::info
