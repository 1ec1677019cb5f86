// Collectives with a block for each rank. A rail carries the blocks of its own ranks, and of their
// *riders*: the ranks on no rail whose local indices are equal modulo the number of rails.
#include <vector>

#include "coll/blocks.hpp"
#include "coll/collectives.hpp"
#include "coll/levels/algorithms.hpp"
#include "coll/levels/levels.hpp"
#include "coll/levels/parts.hpp"
#include "coll/scratch.hpp"

namespace weft::coll {
namespace {

// The blocks sorted by the rail that carries them and then by node, so that what a rank gives or
// gets on either level is one run, however the ranks lie.
class RailOrder {
 public:
  RailOrder(const Call& call, const Job& job)
      : levels_{call.team().levels()},
        blocks_{Blocks::of_ranks(job, call.size())},
        starts_(call.size()) {
    std::size_t end = 0;
    for (int rail = 0; rail < levels_.rails(); ++rail) {
      on_node_.push_back(end);
      for (int node = 0; node < levels_.nodes(); ++node) {
        for (int index = rail; index < levels_.ranks_on(node); index += levels_.rails()) {
          starts_[levels_.rank_at(node, index)] = end;
          end += blocks_.bytes(levels_.rank_at(node, index));
        }
        if (rail == levels_.own().index) {
          on_rail_.push_back(end - on_node_.back());
        }
      }
    }
    on_node_.resize(levels_.ranks_on(levels_.own().node) + 1, end);
  }

  // The sorted blocks are cut into a section for each rail, and this rank's section by node.
  const Bounds& on_node() const { return on_node_; }
  const Bounds& on_rail() const { return on_rail_; }

  Buffer section(const Buffer& sorted) const {
    return part_of(sorted, on_node_, levels_.own().index);
  }

  Buffer block(const Buffer& sorted, Rank rank) const {
    return sorted.slice(starts_[rank], blocks_.bytes(rank));
  }

  Task<> sort(Call& call, const Buffer& sorted, const Buffer& by_rank) const {
    Batch batch{call};
    for (Rank rank = 0; rank < call.size(); ++rank) {
      batch.copy(block(sorted, rank), blocks_.of(by_rank, rank));
    }
    co_await batch.finish();
  }

  Task<> unsort(Call& call, const Buffer& by_rank, const Buffer& sorted) const {
    Batch batch{call};
    for (Rank rank = 0; rank < call.size(); ++rank) {
      batch.copy(blocks_.of(by_rank, rank), block(sorted, rank));
    }
    co_await batch.finish();
  }

 private:
  const Levels& levels_;
  Blocks blocks_;
  std::vector<std::size_t> starts_;
  Bounds on_node_;
  Bounds on_rail_{0};
};

Rank own_carrier(const Levels& levels) {
  return levels.rank_at(levels.own().node, levels.own().index % levels.rails());
}

std::vector<Rank> own_riders(const Levels& levels) {
  const auto [node, rail] = levels.own();
  std::vector<Rank> riders;
  for (int index = rail + levels.rails(); index < levels.ranks_on(node); index += levels.rails()) {
    riders.push_back(levels.rank_at(node, index));
  }
  return riders;
}

}  // namespace

// The rails go first, so that each block enters each node once.
Task<> rails_allgather(Call& call, const Job& job) {
  const Levels& levels = call.team().levels();
  const RailOrder order{call, job};
  const auto scratch = Scratch::beside(call, job.output, job.output.bytes);
  const Buffer& sorted = scratch.buffer();
  if (levels.is_on_a_rail()) {
    Batch batch{call};
    batch.copy(order.block(sorted, call.rank()), job.input);
    for (const Rank rider : own_riders(levels)) {
      batch.receive(order.block(sorted, rider), rider);
    }
    co_await batch.finish();
    co_await call.attempt(allgather_parts(call.on_rail(), order.section(sorted), order.on_rail()));
  } else {
    co_await call.send(job.input, own_carrier(levels));
  }
  co_await call.attempt(allgather_parts(call.on_node(), sorted, order.on_node()));
  co_await order.unsort(call, job.output, sorted);
}

// The same steps backwards.
Task<> rails_reduce_scatter(Call& call, const Job& job) {
  const Levels& levels = call.team().levels();
  const RailOrder order{call, job};
  const auto scratch = Scratch::beside(call, job.input, job.input.bytes);
  const Buffer& sorted = scratch.buffer();
  const auto section = Scratch::beside(call, job.input, order.section(sorted).bytes);
  co_await order.sort(call, sorted, job.input);
  co_await call.attempt(
      reduce_to_parts(call.on_node(), sorted, section.buffer(), order.on_node(), *job.reducer));
  if (!levels.is_on_a_rail()) {
    co_await call.receive(job.output, own_carrier(levels));
    co_return;
  }
  const Buffer carried = part_of(order.section(sorted), order.on_rail(), levels.own().node);
  co_await call.attempt(
      reduce_to_parts(call.on_rail(), section.buffer(), carried, order.on_rail(), *job.reducer));
  Batch batch{call};
  batch.copy(job.output, order.block(sorted, call.rank()));
  for (const Rank rider : own_riders(levels)) {
    batch.send(order.block(sorted, rider), rider);
  }
  co_await batch.finish();
}

// For equal nodes. A block first moves within its node to the rail of its destination, so a rank
// has one message for each other node instead of one for each rank there.
Task<> rails_alltoall(Call& call, const Job& job) {
  const Levels& levels = call.team().levels();
  const Blocks blocks = Blocks::of_ranks(job, call.size());
  const auto scratch = Scratch::on_host(call, job.output.bytes);
  const Buffer& outgoing = job.output;
  const Buffer& incoming = scratch.buffer();

  // Copies a block for each seat, between places that are functions of the seat.
  const auto rearrange = [&](auto to, const Buffer& source, auto from) {
    for (int node = 0; !call.failed() && node < levels.nodes(); ++node) {
      for (int index = 0; index < levels.rails(); ++index) {
        base::copy_bytes(blocks.of(job.output, to(node, index)).address,
                         blocks.of(source, from(node, index)).span());
      }
    }
  };
  const auto by_rank = [&](int node, int index) { return levels.rank_at(node, index); };
  const auto by_rail = [&](int node, int index) { return index * levels.nodes() + node; };
  const auto by_node = [&](int node, int index) { return node * levels.rails() + index; };

  rearrange(by_rail, job.input, by_rank);
  co_await call.attempt(alltoall(call.on_node(), outgoing, incoming));
  rearrange(by_node, incoming, by_rail);
  co_await call.attempt(alltoall(call.on_rail(), outgoing, incoming));
  rearrange(by_rank, incoming, by_node);
}

}  // namespace weft::coll
