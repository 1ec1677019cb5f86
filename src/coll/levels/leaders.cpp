// The leaders are the ranks of one rail. With a root, that is the root's if it is on one.
#include "coll/collectives.hpp"
#include "coll/levels/algorithms.hpp"
#include "coll/levels/levels.hpp"
#include "coll/scratch.hpp"

namespace weft::coll {

Task<> leaders_barrier(Call& call, const Job& /*job*/) {
  co_await call.attempt(barrier(call.on_node()));
  if (call.team().levels().own().index == 0) {
    co_await call.attempt(barrier(call.on_rail()));
  }
  co_await call.attempt(barrier(call.on_node()));
}

Task<> leaders_bcast(Call& call, const Job& job) {
  const Levels& levels = call.team().levels();
  const Buffer& data = call.rank() == job.root ? job.input : job.output;
  const Seat root = levels.seat_of(job.root);
  const int rail = root.index % levels.rails();

  // A root that is on no rail starts with its own node, and so gives the leader there the data.
  const bool node_first = levels.own().node == root.node && root.index != rail;
  if (node_first) {
    co_await call.attempt(bcast(call.on_node(), data, root.index));
  }
  if (levels.own().index == rail) {
    co_await call.attempt(bcast(call.on_rail(), data, root.node));
  }
  if (!node_first) {
    co_await call.attempt(bcast(call.on_node(), data, rail));
  }
}

Task<> leaders_reduce(Call& call, const Job& job) {
  const Levels& levels = call.team().levels();
  const Seat root = levels.seat_of(job.root);
  const int rail = root.index % levels.rails();
  const bool is_root = call.rank() == job.root;
  const bool is_leader = levels.own().index == rail;
  const auto scratch = Scratch::beside(call, job.input, is_leader && !is_root ? job.bytes : 0);
  const Buffer& partial = is_root ? job.output : scratch.buffer();

  co_await call.attempt(reduce(call.on_node(), job.input, partial, *job.reducer, rail));
  if (is_leader) {
    co_await call.attempt(reduce(call.on_rail(), partial, partial, *job.reducer, root.node));
  }
  const Rank roots_leader = levels.rank_at(root.node, rail);
  if (is_root && !is_leader) {
    co_await call.receive(job.output, roots_leader);
  } else if (!is_root && call.rank() == roots_leader) {
    co_await call.send(partial, job.root);
  }
}

Task<> leaders_allreduce(Call& call, const Job& job) {
  co_await call.attempt(reduce(call.on_node(), job.input, job.output, *job.reducer, 0));
  if (call.team().levels().own().index == 0) {
    co_await call.attempt(allreduce(call.on_rail(), job.output, job.output, *job.reducer));
  }
  co_await call.attempt(bcast(call.on_node(), job.output, 0));
}

}  // namespace weft::coll
