// What a job costs besides its calls: the shared and pinned memory of its ranks.
#pragma once

#include <cstdint>

namespace weft::bench {

// This process's part of the shared pages that it has touched, each divided among its users. Linux
// counts the pages that Weft and CUDA pin among them. Throws if Linux does not say.
std::int64_t shared_bytes();

// What the ranks have gained since before MPI_Init.
struct Footprint {
  std::int64_t mean_bytes = 0;
  std::int64_t most_bytes = 0;
};

// Collective.
Footprint footprint_since(std::int64_t own_bytes_before);

}  // namespace weft::bench
