// Collectives on one vector, of which each rail carries a share.
#include <algorithm>
#include <array>

#include "coll/blocks.hpp"
#include "coll/collectives.hpp"
#include "coll/levels/algorithms.hpp"
#include "coll/levels/levels.hpp"
#include "coll/levels/parts.hpp"
#include "coll/scratch.hpp"
#include "datatype/reducer.hpp"

namespace weft::coll {
namespace {

// A share for each rank of this node, which is empty for those on no rail.
class RailShares {
 public:
  RailShares(const Levels& levels, std::size_t bytes, std::size_t unit) : own_{levels.own().index} {
    const Blocks shares = Blocks::shares(bytes, levels.rails(), unit);
    bounds_.resize(levels.ranks_on(levels.own().node) + 1, bytes);
    for (int rail = 0; rail < levels.rails(); ++rail) {
      bounds_[rail] = shares.start(rail);
    }
  }

  const Bounds& bounds() const { return bounds_; }
  std::size_t own_bytes() const { return bounds_[own_ + 1] - bounds_[own_]; }
  Buffer own(const Buffer& whole) const { return part_of(whole, bounds_, own_); }

 private:
  int own_;
  Bounds bounds_;
};

// The three stages that each segment of an allreduce goes through. Numbers beyond either end of the
// segments are let pass, so that a pipeline can fill and drain.
class AllreduceStages {
 public:
  AllreduceStages(Call& call, const Job& job)
      : call_{call},
        job_{job},
        levels_{call.team().levels()},
        count_{static_cast<int>(base::divide_up(job.bytes, levels_.rails() * rail_segment_bytes))},
        segments_{Blocks::shares(job.bytes, count_,
                                 levels_.rails() * Blocks::grain(job.reducer->unit_bytes()))} {
    for (int segment = 0; segment < std::min(count_, 2); ++segment) {
      partials_[segment] = Scratch::beside(call, job.input, shares_of(segment).own_bytes());
    }
  }

  int segments() const { return count_; }

  Task<> reduce_on_node(int segment) {
    if (exists(segment)) {
      const RailShares shares = shares_of(segment);
      co_await reduce_to_parts(call_.on_node(), segments_.of(job_.input, segment),
                               partial(segment, shares), shares.bounds(), *job_.reducer);
    }
  }

  Task<> allreduce_on_rail(int segment) {
    if (exists(segment) && levels_.is_on_a_rail()) {
      const RailShares shares = shares_of(segment);
      const OrInPlace<Buffer> send = partial(segment, shares);
      co_await allreduce(call_.on_rail(), send, shares.own(segments_.of(job_.output, segment)),
                         *job_.reducer);
    }
  }

  Task<> allgather_on_node(int segment) {
    if (exists(segment)) {
      const RailShares shares = shares_of(segment);
      co_await allgather_parts(call_.on_node(), segments_.of(job_.output, segment),
                               shares.bounds());
    }
  }

 private:
  bool exists(int segment) const { return 0 <= segment && segment < count_; }

  RailShares shares_of(int segment) const {
    return {levels_, segments_.bytes(segment), job_.reducer->unit_bytes()};
  }

  Buffer partial(int segment, const RailShares& shares) const {
    return partials_[segment % 2].buffer().slice(0, shares.own_bytes());
  }

  Call& call_;
  const Job& job_;
  const Levels& levels_;
  int count_;
  Blocks segments_;
  std::array<Scratch, 2> partials_;  // The node fills one while the rail empties the other.
};

}  // namespace

// The root's node needs all the data anyway, so it has a plain bcast instead of a scatter.
Task<> rails_bcast(Call& call, const Job& job) {
  const Levels& levels = call.team().levels();
  const Buffer& data = call.rank() == job.root ? job.input : job.output;
  const RailShares shares{levels, job.bytes, 1};
  const Seat root = levels.seat_of(job.root);
  if (levels.own().node == root.node) {
    co_await call.attempt(bcast(call.on_node(), data, root.index));
  }
  if (levels.is_on_a_rail()) {
    co_await call.attempt(bcast(call.on_rail(), shares.own(data), root.node));
  }
  if (levels.own().node != root.node) {
    co_await call.attempt(allgather_parts(call.on_node(), data, shares.bounds()));
  }
}

Task<> rails_reduce(Call& call, const Job& job) {
  const Levels& levels = call.team().levels();
  const RailShares shares{levels, job.bytes, job.reducer->unit_bytes()};
  const Seat root = levels.seat_of(job.root);
  const auto scratch = Scratch::beside(call, job.input, shares.own_bytes());
  const Buffer& share = scratch.buffer();
  co_await call.attempt(
      reduce_to_parts(call.on_node(), job.input, share, shares.bounds(), *job.reducer));
  if (levels.is_on_a_rail()) {
    co_await call.attempt(reduce(call.on_rail(), share, share, *job.reducer, root.node));
  }
  if (levels.own().node == root.node) {
    co_await call.attempt(
        gather_parts(call.on_node(), share, job.output, shares.bounds(), root.index));
  }
}

// While the rails work on one segment, the node prepares the next and finishes the one before.
Task<> rails_allreduce(Call& call, const Job& job) {
  AllreduceStages stages{call, job};
  for (int segment = -1; segment <= stages.segments(); ++segment) {
    Batch batch{call};
    batch.start(stages.allreduce_on_rail(segment));
    co_await call.attempt(stages.reduce_on_node(segment + 1));
    co_await call.attempt(stages.allgather_on_node(segment - 1));
    co_await batch.finish();
  }
}

}  // namespace weft::coll
