// Random choices that are the same with every standard library, so that a seed names one run.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <utility>
#include <vector>

namespace weft::test::mix {

class Random {
 public:
  explicit Random(std::uint64_t seed) : generator_{seed} {}

  std::uint64_t next() { return generator_(); }

  // Both ends are included.
  std::size_t between(std::size_t least, std::size_t most) {
    return least + next() % (most - least + 1);
  }

  int below(int end) { return static_cast<int>(between(0, end - 1)); }
  bool one_in(int cases) { return below(cases) == 0; }

  template <class Value>
  Value among(std::initializer_list<Value> values) {
    return values.begin()[between(0, values.size() - 1)];
  }

  template <class Value>
  void shuffle(std::vector<Value>& values) {
    for (std::size_t count = values.size(); count > 1; --count) {
      std::swap(values[count - 1], values[between(0, count - 1)]);
    }
  }

  // Each power of two is as likely as another. A third are at a power or beside it, as limits are.
  std::size_t size(std::size_t least, std::size_t most) {
    const std::size_t power = std::size_t{1}
                              << between(std::bit_width(least) - 1, std::bit_width(most) - 1);
    const std::size_t chosen =
        one_in(3) ? between(power - 1, power + 1) : between(power, 2 * power);
    return std::clamp(chosen, least, most);
  }

 private:
  std::mt19937_64 generator_;
};

}  // namespace weft::test::mix
