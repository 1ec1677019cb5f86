// Reduce and allreduce. All but the ring combine neighbouring runs of ranks, in order, and so suit
// operators that do not commute.
#include "coll/blocks.hpp"
#include "coll/message/algorithms.hpp"
#include "coll/message/hypercube.hpp"
#include "coll/message/partial.hpp"
#include "coll/message/ring.hpp"
#include "coll/message/tree.hpp"
#include "coll/scratch.hpp"
#include "datatype/reducer.hpp"

namespace weft::coll {
namespace {

// Partners swap halves of what they have left and reduce the half that they keep, until each has
// one share of the result in `whole`. Returns which.
Task<int> recursive_halving(Call& call, const Job& job, const Hypercube& cube, const Blocks& shares,
                            const Buffer& whole) {
  Partial partial{call, *job.reducer, job.input, whole};
  co_await partial.absorb(cube.twin());
  int first = 0;
  for (int bit = 1, half = cube.corners() / 2; half > 0; bit *= 2, half /= 2) {
    const bool keep_upper = (cube.corner() & bit) != 0;
    const Buffer other_half = partial.split(shares.bytes(first, half), keep_upper);
    co_await partial.absorb(cube.across(bit), other_half, cube.across(bit));
    first += keep_upper ? half : 0;
  }
  co_return first;
}

}  // namespace

// log n steps, each with all the data.
Task<> binomial_reduce(Call& call, const Job& job) {
  const BinomialTree tree{call.rank(), call.size(), job.root};
  Partial partial{call, *job.reducer, job.input, job.output};
  for (int level = 0; level < tree.height(); ++level) {
    co_await partial.absorb(tree.child(level).head);
  }
  co_await call.send(partial.value(), tree.parent());
}

// Recursive halving, whose steps the shares then retrace towards the root.
Task<> rabenseifner_reduce(Call& call, const Job& job) {
  const Hypercube cube{call, job.root};
  if (cube.sits_out()) {
    co_await call.send(job.input, cube.twin());
    co_return;
  }
  const bool is_root = call.rank() == job.root;
  const auto scratch = is_root ? Scratch{} : Scratch::beside(call, job.input, job.bytes);
  const Buffer& whole = is_root ? job.output : scratch.buffer();
  const Blocks shares = Blocks::shares(job.bytes, cube.corners(), job.reducer->unit_bytes());
  int first = co_await recursive_halving(call, job, cube, shares, whole);
  for (int bit = cube.corners() / 2, held = 1; bit > 0; bit /= 2, held *= 2) {
    if (((cube.corner() ^ cube.corner_of(job.root)) & bit) != 0) {
      co_await call.send(shares.of(whole, first, held), cube.across(bit));
      break;
    }
    co_await call.receive(shares.of(whole, first ^ held, held), cube.across(bit));
    first &= ~held;
  }
}

// The fewest steps: in each of log n, partners swap and reduce all the data.
Task<> recursive_doubling_allreduce(Call& call, const Job& job) {
  const Hypercube cube{call, 0};
  if (cube.sits_out()) {
    co_await call.send(job.input, cube.twin());
    co_await call.receive(job.output, cube.twin());
    co_return;
  }
  Partial partial{call, *job.reducer, job.input, job.output};
  if (cube.twin() != nobody) {
    co_await partial.absorb(cube.twin());
  }
  for (int bit = 1; bit < cube.corners(); bit *= 2) {
    co_await partial.absorb(cube.across(bit), partial.value(), cube.across(bit));
  }
  if (cube.twin() != nobody) {
    co_await call.send(job.output, cube.twin());
  }
}

// Recursive halving and then doubling: 2 log n steps, in which a rank sends twice the data.
Task<> rabenseifner_allreduce(Call& call, const Job& job) {
  const Hypercube cube{call, 0};
  if (cube.sits_out()) {
    co_await call.send(job.input, cube.twin());
    co_await call.receive(job.output, cube.twin());
    co_return;
  }
  const Blocks shares = Blocks::shares(job.bytes, cube.corners(), job.reducer->unit_bytes());
  int first = co_await recursive_halving(call, job, cube, shares, job.output);
  for (int bit = cube.corners() / 2, held = 1; bit > 0; bit /= 2, held *= 2) {
    co_await call.exchange(shares.of(job.output, first, held), cube.across(bit),
                           shares.of(job.output, first ^ held, held), cube.across(bit));
    first &= ~held;
  }
  co_await call.send(job.output, cube.twin());
}

// Bandwidth-optimal for any n: each rank sends 2(n - 1)/n of the data. A share goes once round the
// ring, taking in each rank's part of it, and then round again as a result.
Task<> ring_allreduce(Call& call, const Job& job) {
  const Blocks shares = Blocks::shares(job.bytes, call.size(), job.reducer->unit_bytes());
  const Ring ring{call};
  Buffer outgoing = shares.of(job.input, ring.previous());
  for (int step = 1; step < call.size(); ++step) {
    const int share = ring.ahead(-1 - step);
    Partial partial{call, *job.reducer, shares.of(job.input, share), shares.of(job.output, share)};
    co_await partial.absorb(ring.previous(), outgoing, ring.next());
    outgoing = partial.value();
  }
  co_await pass_blocks_round(call, shares, job.output);
}

}  // namespace weft::coll
