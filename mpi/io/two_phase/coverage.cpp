#include "mpi/io/two_phase/coverage.hpp"

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"

namespace weft::io {
namespace {

constexpr std::size_t word_bits = 64;
constexpr std::uint64_t all_bits = ~std::uint64_t{0};

}  // namespace

Coverage::Coverage(Range range)
    : range_{range}, words_(base::divide_up(range.bytes(), word_bits)) {}

void Coverage::add(const FileExtents& extents) {
  extents.for_each_strided_runs([this](const StridedRuns& strided_runs) {
    for (std::size_t run = 0; run < strided_runs.count; ++run) {
      mark(strided_runs.at(run));
    }
  });
}

Range Coverage::next_run(Offset offset) const {
  const Offset first = next_with(true, offset);
  return {first, next_with(false, first)};
}

inline void Coverage::mark(Range run) {
  const auto first = static_cast<std::size_t>(run.first - range_.first);
  const std::size_t last = first + run.bytes() - 1;
  const std::uint64_t from_first = all_bits << first % word_bits;
  const std::uint64_t up_to_last = all_bits >> (word_bits - 1 - last % word_bits);
  std::uint64_t* const first_word = &words_[first / word_bits];
  std::uint64_t* const last_word = &words_[last / word_bits];
  if (first_word == last_word) {
    *first_word |= from_first & up_to_last;
    return;
  }
  *first_word |= from_first;
  std::fill(first_word + 1, last_word, all_bits);
  *last_word |= up_to_last;
}

// The end of the range if there is no such byte.
Offset Coverage::next_with(bool written, Offset offset) const {
  const auto start = static_cast<std::size_t>(offset - range_.first);
  std::uint64_t eligible = all_bits << start % word_bits;
  for (std::size_t index = start / word_bits; index < words_.size(); ++index) {
    const std::uint64_t found = (written ? words_[index] : ~words_[index]) & eligible;
    if (found != 0) {
      const std::size_t position = index * word_bits + std::countr_zero(found);
      return range_.first + static_cast<Offset>(std::min(position, range_.bytes()));
    }
    eligible = all_bits;
  }
  return range_.end;
}

}  // namespace weft::io
