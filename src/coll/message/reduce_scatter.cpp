#include <array>
#include <optional>

#include "coll/blocks.hpp"
#include "coll/collectives.hpp"
#include "coll/message/algorithms.hpp"
#include "coll/message/partial.hpp"
#include "coll/message/ring.hpp"
#include "coll/scratch.hpp"

namespace weft::coll {

// n - 1 steps, in which each block goes straight to its owner. In place, the output covers blocks
// that are still to be sent, so the result is put there last.
Task<> pairwise_reduce_scatter(Call& call, const Job& job) {
  const Blocks blocks = Blocks::of_ranks(job, call.size());
  const Buffer own = blocks.of(job.input, call.rank());
  Partial partial{call, *job.reducer, own, job.in_place ? Buffer{} : job.output};
  for (int distance = 1; distance < call.size(); ++distance) {
    const Rank to = call.ahead(distance);
    co_await partial.absorb(call.ahead(-distance), blocks.of(job.input, to), to);
  }
  co_await call.copy(job.output, partial.value());
}

// The same traffic between neighbours only: a block goes round the ring and ends with its owner.
Task<> ring_reduce_scatter(Call& call, const Job& job) {
  const Blocks blocks = Blocks::of_ranks(job, call.size());
  const Ring ring{call};
  std::array<std::optional<Partial>, 2> partials;  // One leaves while the other arrives.
  Buffer outgoing = blocks.of(job.input, ring.previous());
  for (int step = 1; step < call.size(); ++step) {
    const Buffer own = blocks.of(job.input, ring.ahead(-1 - step));
    Partial& partial = partials[step % 2].emplace(call, *job.reducer, own, Buffer{});
    co_await partial.absorb(ring.previous(), outgoing, ring.next());
    outgoing = partial.value();
  }
  co_await call.copy(job.output, outgoing);
}

// Up to twice the traffic, but in a logarithmic number of steps and for any operator.
Task<> reduce_scatter_by_allreduce(Call& call, const Job& job) {
  const Blocks blocks = Blocks::of_ranks(job, call.size());
  const auto whole = Scratch::beside(call, job.input, job.input.bytes);
  co_await call.attempt(allreduce(call, job.input, whole.buffer(), *job.reducer));
  co_await call.copy(job.output, blocks.of(whole.buffer(), call.rank()));
}

}  // namespace weft::coll
