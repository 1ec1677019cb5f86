// Two-phase access, by which the small pieces of many ranks become large reads and writes.
//
// The file is cut into windows, which are dealt out in turn to a few ranks, the aggregators. Each
// rank first tells all the others its claim: the range in which its pieces lie. Then, for each
// window that its claim meets, it sends that window's aggregator a list of its pieces there. The
// aggregator keeps an image of one window at a time, and all data passes through it.
//
// Nothing else is agreed, so there are no rounds: both sides go through the windows in ascending
// order, and the lowest unfinished one can always go on. A rank that fails keeps its place in the
// pattern of messages.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/task.hpp"
#include "coll/call.hpp"
#include "io/chores.hpp"
#include "io/footprint.hpp"
#include "io/hints.hpp"
#include "io/services.hpp"
#include "io/storage.hpp"

namespace weft::io {

// Empty for pieces that are better moved by the rank itself: large, far apart or out of order, or
// few while system calls are cheap.
Range claim_for(const Footprint& place, coll::Team& team, bool calls_are_cheap);

// A window's number.
using WindowIndex = std::int64_t;

// Who has which windows. Every rank works out the same.
class Plan {
 public:
  // There is a claim for each rank.
  Plan(std::vector<Range> claims, const Hints& hints, coll::Team& team);

  // Whether there are two claims or more.
  bool merges() const { return claimants_.size() > 1; }

  const Range& claim_of(coll::Rank rank) const { return claims_[rank]; }
  WindowIndex window_at(Offset offset) const { return offset / window_bytes_; }
  Range range_of(WindowIndex window) const;

  std::size_t aggregators() const { return aggregators_.size(); }
  coll::Rank aggregator_of(WindowIndex window) const;

  // The first window, from `window` on, that belongs to `rank` and meets a claim; or else none.
  static constexpr WindowIndex none = -1;
  WindowIndex next_window_of(coll::Rank rank, WindowIndex window) const;

  std::vector<coll::Rank> claimants_in(WindowIndex window) const;

 private:
  std::vector<Range> claims_;
  std::vector<coll::Rank> claimants_;
  Offset window_bytes_;
  std::vector<coll::Rank> aggregators_;
};

// What a rank tells an aggregator of its pieces in one window. A longer list follows in a message
// of its own. Then comes the data of a write, or the aggregator answers with that of a read.
struct ShareHeader {
  Range range;
  std::size_t bytes = 0;
  std::size_t list_length = 0;
  std::array<Stripes, 4> short_list{};

  bool list_follows() const { return list_length > short_list.size(); }
};

// What the two sides of a rank have in common.
struct Merge {
  coll::Call call;
  const Plan& plan;
  Direction direction;
  const Transfer& own;  // Empty if this rank has no claim.
  Storage& storage;
  Services& services;
  Chores& chores;
  std::size_t moved = 0;  // Of its own bytes.

  // The part of `own` that lies in a window.
  Transfer own_share(WindowIndex window) const;

  // Answers travel apart from the headers that go the same way.
  coll::Call answers() const { return call.in_lane(1); }
};

// The two run side by side on every rank, and throw only when they have done their part.
base::Task<> contribute(Merge& merge);
base::Task<> aggregate(Merge& merge);

}  // namespace weft::io
