#include "coll/inter.hpp"

#include <vector>

#include "coll/collectives.hpp"
#include "coll/scratch.hpp"

namespace weft::coll {
namespace {

constexpr Rank leader = 0;

// `peer` for the leader, which alone talks to the other side.
Rank if_leader(const Call& call, Rank peer) {
  return call.rank() == leader ? peer : proc_null;
}

Scratch scratch_at_leader(Call& call, const Buffer& model) {
  return call.rank() == leader ? Scratch::like(call, model, model.bytes) : Scratch{};
}

// Leaves the reduction of the other side's data in the leader's `theirs`.
Task<> swap_reductions(Call& call, const Buffer& send, const Buffer& theirs,
                       const Reducer& reducer) {
  const Scratch ours = scratch_at_leader(call, send);
  co_await call.attempt(reduce(call.local(), send, ours.buffer(), reducer, leader));
  co_await call.exchange(ours.buffer(), if_leader(call, leader), theirs, if_leader(call, leader));
}

}  // namespace

Task<> inter_barrier(Call call) {
  co_await call.attempt(barrier(call.local()));
  co_await call.signal(if_leader(call, leader), if_leader(call, leader));
  co_await barrier(call.local());
}

Task<> inter_bcast(Call call, Buffer data, Rank root) {
  if (root == MPI_ROOT) {
    co_await call.send(data, leader);
  } else if (root != proc_null) {
    co_await call.receive(data, if_leader(call, root));
    co_await bcast(call.local(), data, leader);
  }
  call.throw_if_failed();
}

Task<> inter_reduce(Call call, Buffer send, Buffer receive, const Reducer& reducer, Rank root) {
  if (root == MPI_ROOT) {
    co_await call.receive(receive, leader);
  } else if (root != proc_null) {
    const Scratch result = scratch_at_leader(call, send);
    co_await call.attempt(reduce(call.local(), send, result.buffer(), reducer, leader));
    co_await call.send(result.buffer(), if_leader(call, root));
  }
  call.throw_if_failed();
}

Task<> inter_allreduce(Call call, Buffer send, Buffer receive, const Reducer& reducer) {
  co_await swap_reductions(call, send, receive, reducer);
  co_await bcast(call.local(), receive, leader);
}

Task<> inter_reduce_scatter(Call call, Buffer send, Buffer receive,
                            std::span<const std::size_t> bounds, const Reducer& reducer) {
  const Scratch whole = scratch_at_leader(call, send);
  co_await swap_reductions(call, send, whole.buffer(), reducer);
  if (bounds.empty()) {
    co_await scatter(call.local(), whole.buffer(), receive, leader);
    co_return;
  }
  std::vector<Buffer> blocks;
  for (std::size_t rank = 0; call.rank() == leader && rank + 1 < bounds.size(); ++rank) {
    blocks.push_back(whole.buffer().slice(bounds[rank], bounds[rank + 1] - bounds[rank]));
  }
  co_await scatterv(call.local(), blocks, receive, leader);
}

}  // namespace weft::coll
