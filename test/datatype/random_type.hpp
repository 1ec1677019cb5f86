// Random nested datatypes, each with the standard's type map written out entry by entry.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "datatype/type.hpp"

namespace weft::test {

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_{seed} {}

  // Both ends are included. Unlike the standard distributions, it is the same in every library.
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least +
           static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(most - least + 1));
  }

  template <class Choices>
  auto one_of(const Choices& choices) {
    return choices[between(0, static_cast<std::int64_t>(choices.size()) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

struct Model {
  struct Entry {
    std::int64_t displacement;
    std::int64_t bytes;
  };

  std::int64_t extent() const { return upper - lower; }

  // The displacement of each packed byte of `count` elements.
  std::vector<std::int64_t> byte_positions(std::int64_t count) const;

  datatype::SharedType type;
  std::vector<Entry> entries;
  std::int64_t lower = 0;
  std::int64_t upper = 0;
  bool has_markers = false;
};

Model random_type(Random& random, int depth);

}  // namespace weft::test
