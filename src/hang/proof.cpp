#include "hang/proof.hpp"

#include <algorithm>

namespace weft::hang {
namespace {

bool only_a_rank_can_release(const Reading& reading) {
  return reading.spell.number != 0 && (reading.spell.traits & ~finalizing) == 0;
}

bool is_finalizing(const Reading& reading) {
  return (reading.spell.traits & finalizing) != 0;
}

// The launcher releases the ranks once all are in MPI_Finalize.
bool could_be_deadlock(std::span<const Reading> scan) {
  return std::ranges::all_of(scan, only_a_rank_can_release) &&
         !std::ranges::all_of(scan, is_finalizing);
}

}  // namespace

bool Prover::observe(std::span<const Reading> scan) {
  const bool unchanged = could_be_deadlock(scan) && shows_same_spells(scan);
  unchanged_scans_ = unchanged ? unchanged_scans_ + 1 : 0;
  if (unchanged_scans_ <= std::max<std::int64_t>(patience_, 1)) {
    earlier_.assign(scan.begin(), scan.end());
    return false;
  }
  return shows_two_more_beats(scan);
}

bool Prover::shows_same_spells(std::span<const Reading> scan) const {
  return std::ranges::equal(scan, earlier_, {}, &Reading::spell, &Reading::spell);
}

bool Prover::shows_two_more_beats(std::span<const Reading> scan) const {
  return std::ranges::equal(scan, earlier_, [](const Reading& now, const Reading& before) {
    return now.beats >= before.beats + 2;
  });
}

}  // namespace weft::hang
