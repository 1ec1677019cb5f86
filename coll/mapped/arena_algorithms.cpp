#include "coll/mapped/arena_algorithms.hpp"

#include <algorithm>
#include <vector>

#include "coll/blocks.hpp"
#include "datatype/op/reducer.hpp"

namespace weft::coll {
namespace {

std::size_t largest_of(const Blocks& blocks, int count) {
  std::size_t largest = 0;
  for (int block = 0; block < count; ++block) {
    largest = std::max(largest, blocks.bytes(block));
  }
  return largest;
}

Blocks shares_of(const Call& call, const Args& args) {
  return Blocks::shares(args.bytes, call.size(), args.reducer->unit_bytes());
}

bool gets_result(const Args& args, Rank rank) {
  return args.collective == Collective::allreduce || rank == args.root;
}

// Each rank starts with the next one, so that they do not all write to the same peer first.
void push_block_to_each(ArenaExchange& exchange, const Blocks& blocks, bool to_self) {
  const Call& call = exchange.call();
  for (int distance = 1; distance < call.size() + (to_self ? 1 : 0); ++distance) {
    const Rank to = call.ahead(distance);
    exchange.push(to, exchange.chunk_of(blocks.of(exchange.args().input, to)));
  }
}

void take_block_from_each(ArenaExchange& exchange, const Blocks& blocks) {
  const Call& call = exchange.call();
  for (int distance = 1; distance < call.size(); ++distance) {
    const Rank from = call.ahead(-distance);
    exchange.take(from, exchange.chunk_of(blocks.of(exchange.args().output, from)));
  }
}

Task<> one_shot_allgather(ArenaExchange& exchange) {
  const Args& args = exchange.args();
  const Blocks blocks = Blocks::of_ranks(args, exchange.call().size());
  const base::Bytes own = exchange.chunk_of(args.input);
  exchange.push_to_others(own);
  exchange.copy(exchange.chunk_of(blocks.of(args.output, exchange.call().rank())), own);
  co_await exchange.end_phase();
  take_block_from_each(exchange, blocks);
}

Task<> one_shot_alltoall(ArenaExchange& exchange) {
  const Args& args = exchange.args();
  const Rank rank = exchange.call().rank();
  const Blocks blocks = Blocks::of_ranks(args, exchange.call().size());
  push_block_to_each(exchange, blocks, false);
  exchange.copy(exchange.chunk_of(blocks.of(args.output, rank)),
                exchange.chunk_of(blocks.of(args.input, rank)));
  co_await exchange.end_phase(args.in_place);
  take_block_from_each(exchange, blocks);
}

Task<> one_shot_reduce_scatter(ArenaExchange& exchange) {
  const Args& args = exchange.args();
  const Blocks blocks = Blocks::of_ranks(args, exchange.call().size());
  push_block_to_each(exchange, blocks, true);
  co_await exchange.end_phase(args.in_place);
  exchange.reduce(exchange.chunk_of(blocks.of(args.input, exchange.call().rank())),
                  exchange.chunk_of(args.output).data());
}

// Every rank that wants the result gets all the inputs.
Task<> one_shot_reduce(ArenaExchange& exchange) {
  const Args& args = exchange.args();
  const base::Bytes own = exchange.chunk_of(args.input);
  if (args.collective == Collective::allreduce) {
    exchange.push_to_all(own);
  } else {
    exchange.push(args.root, own);
  }
  co_await exchange.end_phase();
  if (gets_result(args, exchange.call().rank())) {
    exchange.reduce(own, exchange.chunk_of(args.output).data());
  }
}

// Each rank reduces a share, and pushes that to those who want the result.
Task<> two_shot_reduce(ArenaExchange& exchange) {
  const Args& args = exchange.args();
  const Call& call = exchange.call();
  const Blocks shares = shares_of(call, args);
  std::vector<Rank> readers;
  for (int distance = 1; distance < call.size(); ++distance) {
    if (gets_result(args, call.ahead(distance))) {
      readers.push_back(call.ahead(distance));
    }
  }
  const bool has_output = gets_result(args, call.rank());

  push_block_to_each(exchange, shares, true);
  co_await exchange.end_phase();
  exchange.reduce(
      exchange.chunk_of(shares.of(args.input, call.rank())),
      has_output ? exchange.chunk_of(shares.of(args.output, call.rank())).data() : nullptr,
      readers);
  co_await exchange.end_phase();
  if (has_output) {
    take_block_from_each(exchange, shares);
  }
}

}  // namespace

ArenaAlgorithm arena_allgather(const Call& call, const Args& args) {
  const Blocks blocks = Blocks::of_ranks(args, call.size());
  const bool fits = args.input.bytes == blocks.bytes(call.rank());
  return {fits ? one_shot_allgather : nullptr, largest_of(blocks, call.size())};
}

ArenaAlgorithm arena_alltoall(const Call& /*call*/, const Args& args) {
  return {args.input.bytes == args.output.bytes ? one_shot_alltoall : nullptr, args.bytes};
}

// In place the output is the front of the input, which uneven blocks would overlap in part.
ArenaAlgorithm arena_reduce_scatter(const Call& call, const Args& args) {
  const bool overlaps = args.in_place && !args.bounds.empty();
  return {overlaps ? nullptr : one_shot_reduce_scatter,
          largest_of(Blocks::of_ranks(args, call.size()), call.size())};
}

// Between two ranks, one shot moves no more than two.
ArenaAlgorithm arena_reduce(const Call& call, const Args& args) {
  if (call.size() == 2 || suits_flags(args.bytes, call.size())) {
    return {one_shot_reduce, args.bytes};
  }
  return {two_shot_reduce, shares_of(call, args).bytes(0), 2};
}

}  // namespace weft::coll
