#include "io/merge.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "base/bytes.hpp"
#include "coll/levels/levels.hpp"

namespace weft::io {
namespace {

// On one node, a longer run costs less to write than to pass on (weft-bench file_write_all).
// Between nodes, runs shorter than a stripe make the clients of a parallel file system fight for
// its locks.
constexpr std::size_t longest_run_on_one_node = 32 * base::kibibyte;
constexpr std::size_t longest_run_between_nodes = base::mebibyte;

// The page cache of a local disk takes a run in under a microsecond. A merge costs as much as a few
// of those calls on each rank, and more as the runs get longer (weft-bench file_write_all).
constexpr std::size_t fewest_runs_to_merge(std::size_t run_bytes) {
  return 4 + run_bytes / 256;
}

// Below this, another aggregator adds more in messages than it saves in copying.
constexpr std::size_t smallest_chosen_window = 64 * base::kibibyte;

// Runs this close share their windows, whatever the other ranks have.
constexpr std::size_t close_stride = 64 * base::kibibyte;

// One from each node, then a second from each, and so on.
std::vector<coll::Rank> choose_aggregators(const coll::Levels& levels, std::size_t count) {
  std::vector<coll::Rank> chosen;
  for (int index = 0; chosen.size() < count; ++index) {
    for (int node = 0; node < levels.nodes() && chosen.size() < count; ++node) {
      if (index < levels.ranks_on(node)) {
        chosen.push_back(levels.rank_at(node, index));
      }
    }
  }
  return chosen;
}

}  // namespace

Range claim_for(const Footprint& place, coll::Team& team, bool calls_are_cheap) {
  if (place.bytes() == 0 || !place.ascending()) {
    return {};
  }
  const Range range = place.range();
  const std::size_t run = place.bytes() / place.runs();
  const std::size_t stride = range.bytes() / place.runs();
  if (run > (team.on_one_node() ? longest_run_on_one_node : longest_run_between_nodes)) {
    return {};
  }
  if (calls_are_cheap && place.runs() < fewest_runs_to_merge(run)) {
    return {};
  }
  // Each window of a claim costs a message, so the ranks together must come near to filling it.
  return stride <= std::max(close_stride, 2 * run * team.size()) ? range : Range{};
}

Plan::Plan(std::vector<Range> claims, const Hints& hints, coll::Team& team)
    : claims_{std::move(claims)},
      window_bytes_{static_cast<Offset>(hints.window_bytes)},
      aggregators_{choose_aggregators(team.levels(), hints.aggregators)} {
  Range whole;
  for (coll::Rank rank = 0; rank < team.size(); ++rank) {
    if (!claims_[rank].empty()) {
      claimants_.push_back(rank);
      whole = hull(whole, claims_[rank]);
    }
  }
  // Smaller windows give every aggregator a part of a small call.
  if (team.on_one_node() && !hints.were_given) {
    const std::size_t part = std::bit_ceil(whole.bytes() / aggregators_.size());
    window_bytes_ =
        static_cast<Offset>(std::clamp(part, smallest_chosen_window, hints.window_bytes));
  }
}

Range Plan::range_of(WindowIndex window) const {
  const Offset first = window * window_bytes_;
  return {first, first + std::min(window_bytes_, std::numeric_limits<Offset>::max() - first)};
}

coll::Rank Plan::aggregator_of(WindowIndex window) const {
  return aggregators_[window % std::ssize(aggregators_)];
}

WindowIndex Plan::next_window_of(coll::Rank rank, WindowIndex window) const {
  const WindowIndex turns = std::ssize(aggregators_);
  const WindowIndex turn = std::ranges::find(aggregators_, rank) - aggregators_.begin();
  if (turn == turns) {
    return none;
  }
  WindowIndex next = none;
  for (const coll::Rank claimant : claimants_) {
    const WindowIndex earliest = std::max(window, window_at(claims_[claimant].first));
    const WindowIndex own = earliest + (turn + turns - earliest % turns) % turns;
    if (own <= window_at(claims_[claimant].end - 1) && (next == none || own < next)) {
      next = own;
    }
  }
  return next;
}

std::vector<coll::Rank> Plan::claimants_in(WindowIndex window) const {
  const Range range = range_of(window);
  std::vector<coll::Rank> ranks;
  for (const coll::Rank claimant : claimants_) {
    if (claims_[claimant].first < range.end && claims_[claimant].end > range.first) {
      ranks.push_back(claimant);
    }
  }
  return ranks;
}

Transfer Merge::own_share(WindowIndex window) const {
  const Range range = plan.range_of(window);
  const std::size_t start = own.place.bytes_before(range.first);
  return own.slice(start, own.place.bytes_before(range.end) - start);
}

}  // namespace weft::io
