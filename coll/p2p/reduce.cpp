// Reduce and allreduce. All but the ring combine adjacent runs of ranks, in order, and so suit
// operators that do not commute.
#include <bit>
#include "coll/blocks.hpp"
#include "coll/call.hpp"
#include "coll/p2p/algorithms.hpp"
#include "coll/p2p/partial_result.hpp"
#include "coll/p2p/ring.hpp"
#include "coll/p2p/tree.hpp"
#include "coll/scratch.hpp"
#include "datatype/op/reducer.hpp"

namespace weft::coll {
namespace {

// The first ranks pair up, until the number of pairs and single ranks is a power of two. Each of
// those is a virtual rank. One rank of a pair works for both, and the other is *extra*. Virtual
// ranks are in rank order.
class Hypercube {
 public:
  // `worker` is a rank that must not be extra.
  Hypercube(const Call& call, Rank worker)
      : rank_{call.rank()},
        worker_{worker},
        virtual_size_{static_cast<int>(std::bit_floor(static_cast<unsigned>(call.size())))},
        pairs_{call.size() - virtual_size_} {}

  int virtual_size() const { return virtual_size_; }
  int virtual_rank_of(Rank rank) const { return rank < 2 * pairs_ ? rank / 2 : rank - pairs_; }
  int virtual_rank() const { return virtual_rank_of(rank_); }

  Rank partner() const { return rank_ < 2 * pairs_ ? rank_ ^ 1 : proc_null; }
  bool is_extra() const { return rank_at(virtual_rank()) != rank_; }

  // The rank whose virtual rank differs from this one's in `bit`.
  Rank across(int bit) const { return rank_at(virtual_rank() ^ bit); }

 private:
  Rank rank_at(int virtual_rank) const {
    if (virtual_rank >= pairs_) {
      return virtual_rank + pairs_;
    }
    return virtual_rank == virtual_rank_of(worker_) ? worker_ : 2 * virtual_rank;
  }

  Rank rank_;
  Rank worker_;
  int virtual_size_;
  int pairs_;
};

// Partners swap halves of what they have left and reduce the half that they keep, until each has
// one share of the result in `whole`. Returns which.
Task<int> recursive_halving(Call& call, const Args& args, const Hypercube& cube,
                            const Blocks& shares, const Buffer& whole) {
  PartialResult partial{call, *args.reducer, args.input, whole};
  co_await partial.receive_and_reduce(cube.partner());
  int first = 0;
  for (int bit = 1, half = cube.virtual_size() / 2; half > 0; bit *= 2, half /= 2) {
    const bool keep_upper = (cube.virtual_rank() & bit) != 0;
    const Buffer other_half = partial.split(shares.bytes(first, half), keep_upper);
    co_await partial.receive_and_reduce(cube.across(bit), other_half, cube.across(bit));
    first += keep_upper ? half : 0;
  }
  co_return first;
}

}  // namespace

// log n steps, each with all the data.
Task<> binomial_reduce(Call& call, const Args& args) {
  const BinomialTree tree{call.rank(), call.size(), args.root};
  PartialResult partial{call, *args.reducer, args.input, args.output};
  for (int level = 0; level < tree.height(); ++level) {
    co_await partial.receive_and_reduce(tree.child(level).head);
  }
  co_await call.send(partial.value(), tree.parent());
}

// Recursive halving, whose steps the shares then retrace towards the root.
Task<> rabenseifner_reduce(Call& call, const Args& args) {
  const Hypercube cube{call, args.root};
  if (cube.is_extra()) {
    co_await call.send(args.input, cube.partner());
    co_return;
  }
  const bool is_root = call.rank() == args.root;
  const auto scratch = is_root ? Scratch{} : Scratch::like(call, args.input, args.bytes);
  const Buffer& whole = is_root ? args.output : scratch.buffer();
  const Blocks shares = Blocks::shares(args.bytes, cube.virtual_size(), args.reducer->unit_bytes());
  int first = co_await recursive_halving(call, args, cube, shares, whole);
  for (int bit = cube.virtual_size() / 2, held = 1; bit > 0; bit /= 2, held *= 2) {
    if (((cube.virtual_rank() ^ cube.virtual_rank_of(args.root)) & bit) != 0) {
      co_await call.send(shares.of(whole, first, held), cube.across(bit));
      break;
    }
    co_await call.receive(shares.of(whole, first ^ held, held), cube.across(bit));
    first &= ~held;
  }
}

// The fewest steps: in each of log n, partners swap and reduce all the data.
Task<> recursive_doubling_allreduce(Call& call, const Args& args) {
  const Hypercube cube{call, 0};
  if (cube.is_extra()) {
    co_await call.send(args.input, cube.partner());
    co_await call.receive(args.output, cube.partner());
    co_return;
  }
  PartialResult partial{call, *args.reducer, args.input, args.output};
  if (cube.partner() != proc_null) {
    co_await partial.receive_and_reduce(cube.partner());
  }
  for (int bit = 1; bit < cube.virtual_size(); bit *= 2) {
    co_await partial.receive_and_reduce(cube.across(bit), partial.value(), cube.across(bit));
  }
  if (cube.partner() != proc_null) {
    co_await call.send(args.output, cube.partner());
  }
}

// Recursive halving and then doubling: 2 log n steps, in which a rank sends twice the data.
Task<> rabenseifner_allreduce(Call& call, const Args& args) {
  const Hypercube cube{call, 0};
  if (cube.is_extra()) {
    co_await call.send(args.input, cube.partner());
    co_await call.receive(args.output, cube.partner());
    co_return;
  }
  const Blocks shares = Blocks::shares(args.bytes, cube.virtual_size(), args.reducer->unit_bytes());
  int first = co_await recursive_halving(call, args, cube, shares, args.output);
  for (int bit = cube.virtual_size() / 2, held = 1; bit > 0; bit /= 2, held *= 2) {
    co_await call.exchange(shares.of(args.output, first, held), cube.across(bit),
                           shares.of(args.output, first ^ held, held), cube.across(bit));
    first &= ~held;
  }
  co_await call.send(args.output, cube.partner());
}

// Bandwidth-optimal for any n: each rank sends 2(n - 1)/n of the data. A share goes once round the
// ring, taking in each rank's part of it, and then round again as a result.
Task<> ring_allreduce(Call& call, const Args& args) {
  const Blocks shares = Blocks::shares(args.bytes, call.size(), args.reducer->unit_bytes());
  const Ring ring{call};
  Buffer outgoing = shares.of(args.input, ring.previous());
  for (int step = 1; step < call.size(); ++step) {
    const int share = ring.ahead(-1 - step);
    PartialResult partial{call, *args.reducer, shares.of(args.input, share),
                          shares.of(args.output, share)};
    co_await partial.receive_and_reduce(ring.previous(), outgoing, ring.next());
    outgoing = partial.value();
  }
  co_await ring_allgather_blocks(call, shares, args.output);
}

}  // namespace weft::coll
