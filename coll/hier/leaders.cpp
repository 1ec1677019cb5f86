// The leaders are the ranks of one rail. With a root, that is the root's rail, if the root has one.
#include "coll/collectives.hpp"
#include "coll/hier/algorithms.hpp"
#include "coll/hier/hierarchy.hpp"
#include "coll/scratch.hpp"

namespace weft::coll {

Task<> leaders_barrier(Call& call, const Args& /*args*/) {
  co_await call.attempt(barrier(call.on_node()));
  if (call.team().hierarchy().own().index == 0) {
    co_await call.attempt(barrier(call.on_rail()));
  }
  co_await call.attempt(barrier(call.on_node()));
}

Task<> leaders_bcast(Call& call, const Args& args) {
  const Hierarchy& hierarchy = call.team().hierarchy();
  const Buffer& data = call.rank() == args.root ? args.input : args.output;
  const NodeAndLocalRank root = hierarchy.node_and_local_rank_of(args.root);
  const int rail = root.index % hierarchy.rails();

  // A root that is on no rail starts with its own node, and so gives the leader there the data.
  const bool node_first = hierarchy.own().node == root.node && root.index != rail;
  if (node_first) {
    co_await call.attempt(bcast(call.on_node(), data, root.index));
  }
  if (hierarchy.own().index == rail) {
    co_await call.attempt(bcast(call.on_rail(), data, root.node));
  }
  if (!node_first) {
    co_await call.attempt(bcast(call.on_node(), data, rail));
  }
}

Task<> leaders_reduce(Call& call, const Args& args) {
  const Hierarchy& hierarchy = call.team().hierarchy();
  const NodeAndLocalRank root = hierarchy.node_and_local_rank_of(args.root);
  const int rail = root.index % hierarchy.rails();
  const bool is_root = call.rank() == args.root;
  const bool is_leader = hierarchy.own().index == rail;
  const auto scratch = Scratch::like(call, args.input, is_leader && !is_root ? args.bytes : 0);
  const Buffer& partial = is_root ? args.output : scratch.buffer();

  co_await call.attempt(reduce(call.on_node(), args.input, partial, *args.reducer, rail));
  if (is_leader) {
    co_await call.attempt(reduce(call.on_rail(), partial, partial, *args.reducer, root.node));
  }
  const Rank roots_leader = hierarchy.rank_at(root.node, rail);
  if (is_root && !is_leader) {
    co_await call.receive(args.output, roots_leader);
  } else if (!is_root && call.rank() == roots_leader) {
    co_await call.send(partial, args.root);
  }
}

Task<> leaders_allreduce(Call& call, const Args& args) {
  co_await call.attempt(reduce(call.on_node(), args.input, args.output, *args.reducer, 0));
  if (call.team().hierarchy().own().index == 0) {
    co_await call.attempt(allreduce(call.on_rail(), args.output, args.output, *args.reducer));
  }
  co_await call.attempt(bcast(call.on_node(), args.output, 0));
}

}  // namespace weft::coll
