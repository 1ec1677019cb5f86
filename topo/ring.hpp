// The order in which a ring should visit the ranks of a node.
#pragma once

#include <span>
#include <vector>

#include "topo/devices.hpp"

namespace weft::topo {

// Takes each rank's GPU, and returns the ranks in ring order, from rank 0. Ranks that share a GPU
// are adjacent. The ring has the best worst hop, and then the best total, that a search of bounded
// length finds; up to nine GPUs that search is complete. Rank order wins a tie, and the result
// depends on nothing but the argument.
std::vector<int> ring_order(std::span<const Gpu> gpus);

}  // namespace weft::topo
