#include "base/rank_list.hpp"

#include "base/text.hpp"

namespace weft::base {

std::string name_ranks(std::span<const int> ranks) {
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) {
      ++last;
    }
    text += base::format("{}{}", first == 0 ? "" : ", ", ranks[first]);
    if (last != first) {
      text += base::format("-{}", ranks[last]);
    }
  }
  return text;
}

}  // namespace weft::base
