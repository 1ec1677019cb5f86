#include "mpi/io/two_phase/two_phase.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "base/bytes.hpp"
#include "coll/hier/hierarchy.hpp"

namespace weft::io {
namespace {

// On one node, a longer run costs less to write than to pass on (weft-bench file_write_all).
// Between nodes, runs shorter than a stripe make the clients of a parallel file system fight for
// its locks.
constexpr std::size_t longest_run_on_one_node = 32 * base::kibibyte;
constexpr std::size_t longest_run_between_nodes = base::mebibyte;

// The page cache of a local disk takes a run in under a microsecond. Two-phase I/O costs as much as
// a few of those calls on each rank, and more as the runs get longer (weft-bench file_write_all).
constexpr std::size_t fewest_runs_for_two_phase(std::size_t run_bytes) {
  return 4 + run_bytes / 256;
}

// Below this, another aggregator adds more in messages than it saves in copying.
constexpr std::size_t smallest_chosen_stripe = 64 * base::kibibyte;

// Runs this close share their stripes, whatever the other ranks have.
constexpr std::size_t close_stride = 64 * base::kibibyte;

// One from each node, then a second from each, and so on.
std::vector<coll::Rank> choose_aggregators(const coll::Hierarchy& hierarchy, std::size_t count) {
  std::vector<coll::Rank> chosen;
  for (int index = 0; chosen.size() < count; ++index) {
    for (int node = 0; node < hierarchy.nodes() && chosen.size() < count; ++node) {
      if (index < hierarchy.ranks_on(node)) {
        chosen.push_back(hierarchy.rank_at(node, index));
      }
    }
  }
  return chosen;
}

}  // namespace

Range access_range_for(const FileExtents& extents, coll::Team& team, bool calls_are_cheap) {
  if (extents.bytes() == 0 || !extents.ascending()) {
    return {};
  }
  const Range range = extents.range();
  const std::size_t run = extents.bytes() / extents.runs();
  const std::size_t stride = range.bytes() / extents.runs();
  if (run > (team.on_one_node() ? longest_run_on_one_node : longest_run_between_nodes)) {
    return {};
  }
  if (calls_are_cheap && extents.runs() < fewest_runs_for_two_phase(run)) {
    return {};
  }
  // Each stripe of a range costs a message, so the ranks together must come near to filling it.
  return stride <= std::max(close_stride, 2 * run * team.size()) ? range : Range{};
}

FileDomains::FileDomains(std::vector<Range> access_ranges, const Hints& hints, coll::Team& team)
    : access_ranges_{std::move(access_ranges)},
      stripe_bytes_{static_cast<Offset>(hints.stripe_bytes)},
      aggregators_{choose_aggregators(team.hierarchy(), hints.aggregators)} {
  Range whole;
  for (coll::Rank rank = 0; rank < team.size(); ++rank) {
    if (!access_ranges_[rank].empty()) {
      clients_.push_back(rank);
      whole = hull(whole, access_ranges_[rank]);
    }
  }
  // Smaller stripes give every aggregator a part of a small call.
  if (team.on_one_node() && !hints.were_given) {
    const std::size_t part = std::bit_ceil(whole.bytes() / aggregators_.size());
    stripe_bytes_ =
        static_cast<Offset>(std::clamp(part, smallest_chosen_stripe, hints.stripe_bytes));
  }
}

Range FileDomains::range_of(StripeIndex stripe) const {
  const Offset first = stripe * stripe_bytes_;
  return {first, first + std::min(stripe_bytes_, std::numeric_limits<Offset>::max() - first)};
}

coll::Rank FileDomains::aggregator_of(StripeIndex stripe) const {
  return aggregators_[stripe % std::ssize(aggregators_)];
}

StripeIndex FileDomains::next_stripe_of(coll::Rank rank, StripeIndex stripe) const {
  const StripeIndex aggregator_count = std::ssize(aggregators_);
  const StripeIndex aggregator_index = std::ranges::find(aggregators_, rank) - aggregators_.begin();
  if (aggregator_index == aggregator_count) {
    return none;
  }
  StripeIndex next = none;
  for (const coll::Rank client : clients_) {
    const StripeIndex earliest = std::max(stripe, stripe_at(access_ranges_[client].first));
    const StripeIndex own =
        earliest +
        (aggregator_index + aggregator_count - earliest % aggregator_count) % aggregator_count;
    if (own <= stripe_at(access_ranges_[client].end - 1) && (next == none || own < next)) {
      next = own;
    }
  }
  return next;
}

std::vector<coll::Rank> FileDomains::clients_in(StripeIndex stripe) const {
  const Range range = range_of(stripe);
  std::vector<coll::Rank> ranks;
  for (const coll::Rank client : clients_) {
    if (access_ranges_[client].first < range.end && access_ranges_[client].end > range.first) {
      ranks.push_back(client);
    }
  }
  return ranks;
}

FileTransfer TwoPhase::own_part(StripeIndex stripe) const {
  const Range range = domains.range_of(stripe);
  const std::size_t start = own.extents.bytes_before(range.first);
  return own.slice(start, own.extents.bytes_before(range.end) - start);
}

}  // namespace weft::io
