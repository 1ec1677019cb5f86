// Two-phase I/O, by which the short runs of many ranks become large reads and writes.
//
// The file is cut into stripes, which go round-robin to a few ranks, the aggregators. Each rank
// first tells all the others its access range, in which its runs lie. Then, for each stripe that
// the range overlaps, it sends that stripe's aggregator a request list of its runs there. The
// aggregator keeps an image of one stripe at a time, and all data passes through the image.
//
// Nothing else is agreed, so there are no rounds: both sides go through the stripes in ascending
// order, and the lowest unfinished stripe can always go on. A rank that fails keeps its place in
// the pattern of messages.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/async/task.hpp"
#include "coll/call.hpp"
#include "mpi/io/file_extents.hpp"
#include "mpi/io/hints.hpp"
#include "mpi/io/io_module.hpp"
#include "mpi/io/storage.hpp"
#include "mpi/io/work_queue.hpp"

namespace weft::io {

// Empty for runs that are better moved by the rank itself: long, far apart or out of order, or few
// while system calls are cheap.
Range access_range_for(const FileExtents& extents, coll::Team& team, bool calls_are_cheap);

using StripeIndex = std::int64_t;

// Which aggregator has which stripes. Every rank computes the same.
class FileDomains {
 public:
  // `access_ranges` has an entry for each rank.
  FileDomains(std::vector<Range> access_ranges, const Hints& hints, coll::Team& team);

  bool needs_two_phase() const { return clients_.size() > 1; }

  const Range& access_range_of(coll::Rank rank) const { return access_ranges_[rank]; }
  StripeIndex stripe_at(Offset offset) const { return offset / stripe_bytes_; }
  Range range_of(StripeIndex stripe) const;

  std::size_t aggregators() const { return aggregators_.size(); }
  coll::Rank aggregator_of(StripeIndex stripe) const;

  // The first stripe of `rank`, from `stripe` on, that overlaps an access range; or else `none`.
  static constexpr StripeIndex none = -1;
  StripeIndex next_stripe_of(coll::Rank rank, StripeIndex stripe) const;

  std::vector<coll::Rank> clients_in(StripeIndex stripe) const;

 private:
  std::vector<Range> access_ranges_;
  std::vector<coll::Rank> clients_;
  Offset stripe_bytes_;
  std::vector<coll::Rank> aggregators_;
};

// What a rank tells an aggregator of its runs in one stripe. A longer list follows in a message of
// its own. Then comes the data of a write, or the aggregator answers with the data of a read.
struct RequestListHeader {
  Range range;
  std::size_t bytes = 0;
  std::size_t list_length = 0;
  std::array<StridedRuns, 4> short_list{};

  bool list_follows() const { return list_length > short_list.size(); }
};

// The state that a rank's client and aggregator share.
struct TwoPhase {
  coll::Call call;
  const FileDomains& domains;
  Direction direction;
  const FileTransfer& own;  // Empty if this rank's access range is.
  Storage& storage;
  IoModule& io_module;
  WorkQueue& work_queue;
  std::size_t moved = 0;  // Of its own bytes.

  // The part of `own` that lies in a stripe.
  FileTransfer own_part(StripeIndex stripe) const;

  // Answers travel apart from the headers that go the same way.
  coll::Call answers() const { return call.in_lane(1); }
};

// The two run side by side on every rank, and throw only when they have done their part.
base::Task<> run_client(TwoPhase& two_phase);
base::Task<> run_aggregator(TwoPhase& two_phase);

}  // namespace weft::io
