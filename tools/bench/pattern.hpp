// The data that benchmarks send, as a function of its position, so that any rank can check it.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define BENCH_HOST_DEVICE __host__ __device__
#else
#define BENCH_HOST_DEVICE
#endif

namespace weft::bench {

// The sum of what a range of ranks contribute. Each term is a whole number from 1 to 256, so sums
// over up to 65,536 ranks are exact in any order, and no correct result is zero.
struct Pattern {
  int first_rank = 0;
  int rank_count = 1;
  std::size_t first_index = 0;
  // Elements whose index has any of these bits are zero: nothing may write to them.
  std::size_t hole_bits = 0;

  BENCH_HOST_DEVICE float at(std::size_t index, std::uint32_t seed) const {
    if ((index & hole_bits) != 0) {
      return 0;
    }
    std::uint32_t sum = 0;
    for (int rank = first_rank; rank < first_rank + rank_count; ++rank) {
      sum += term(rank, first_index + index, seed);
    }
    return static_cast<float>(sum);
  }

  BENCH_HOST_DEVICE static std::uint32_t term(int rank, std::size_t index, std::uint32_t seed) {
    std::uint32_t bits = static_cast<std::uint32_t>(index) * 0x9e3779b1U +
                         static_cast<std::uint32_t>(rank) * 0x85ebca6bU;
    bits = (bits ^ (bits >> 15)) * 0xc2b2ae35U;
    // Adding the seed last changes every term from one seed to the next.
    return (((bits >> 24) + seed) & 0xffU) + 1;
  }
};

// All zeros, which no sender produces.
inline constexpr Pattern poison{0, 0};

}  // namespace weft::bench
