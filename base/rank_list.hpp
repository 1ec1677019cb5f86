// Lists of ranks as people read them.
#pragma once

#include <span>
#include <string>

namespace weft::base {

// "rank 3", or "ranks 0-2, 5", from a sorted list.
std::string name_ranks(std::span<const int> ranks);

}  // namespace weft::base
