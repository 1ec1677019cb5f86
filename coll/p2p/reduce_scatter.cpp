#include <array>
#include <optional>

#include "coll/blocks.hpp"
#include "coll/collectives.hpp"
#include "coll/p2p/algorithms.hpp"
#include "coll/p2p/partial_result.hpp"
#include "coll/p2p/ring.hpp"
#include "coll/scratch.hpp"

namespace weft::coll {

// n - 1 steps, in which each block goes straight to its owner. In place, the output covers blocks
// that are still to be sent, so the result is put there last.
Task<> pairwise_reduce_scatter(Call& call, const Args& args) {
  const Blocks blocks = Blocks::of_ranks(args, call.size());
  const Buffer own = blocks.of(args.input, call.rank());
  PartialResult partial{call, *args.reducer, own, args.in_place ? Buffer{} : args.output};
  for (int distance = 1; distance < call.size(); ++distance) {
    const Rank to = call.ahead(distance);
    co_await partial.receive_and_reduce(call.ahead(-distance), blocks.of(args.input, to), to);
  }
  co_await call.copy(args.output, partial.value());
}

// The same traffic between adjacent ranks only: a block goes round the ring to its owner.
Task<> ring_reduce_scatter(Call& call, const Args& args) {
  const Blocks blocks = Blocks::of_ranks(args, call.size());
  const Ring ring{call};
  std::array<std::optional<PartialResult>, 2> partials;  // One leaves while the other arrives.
  Buffer outgoing = blocks.of(args.input, ring.previous());
  for (int step = 1; step < call.size(); ++step) {
    const Buffer own = blocks.of(args.input, ring.ahead(-1 - step));
    PartialResult& partial = partials[step % 2].emplace(call, *args.reducer, own, Buffer{});
    co_await partial.receive_and_reduce(ring.previous(), outgoing, ring.next());
    outgoing = partial.value();
  }
  co_await call.copy(args.output, outgoing);
}

// Up to twice the traffic, but in a logarithmic number of steps and for any operator.
Task<> reduce_scatter_by_allreduce(Call& call, const Args& args) {
  const Blocks blocks = Blocks::of_ranks(args, call.size());
  const auto whole = Scratch::like(call, args.input, args.input.bytes);
  co_await call.attempt(allreduce(call, args.input, whole.buffer(), *args.reducer));
  co_await call.copy(args.output, blocks.of(whole.buffer(), call.rank()));
}

}  // namespace weft::coll
