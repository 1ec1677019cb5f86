#include "runtime/group_exit.hpp"

#include <algorithm>
#include <list>
#include <vector>

#include "coll/values.hpp"
#include "runtime/engine.hpp"
#include "runtime/temporary_team.hpp"
#include "runtime/transports.hpp"

namespace weft::runtime {
namespace {

// Up a binary tree and down again. Each pair sends both ways, so neither rank has to connect to a
// rank that may have exited.
base::Task<> pass_tree_barrier(Engine& engine, const boot::Ranks& ranks) {
  std::vector<boot::Peer> peers;
  peers.reserve(ranks.size());
  for (const std::uint32_t rank : ranks) {
    peers.push_back(boot::Peer{rank});
  }
  TemporaryTeam temporary_team{engine, peers, "exit"};
  coll::Call call = temporary_team.call();
  char word = 0;
  const datatype::Buffer token = coll::buffer_of(word);
  const pml::Rank first_child = 2 * call.rank() + 1;
  const pml::Rank end_of_children = std::min(first_child + 2, call.size());
  for (pml::Rank child = first_child; child < end_of_children; ++child) {
    co_await call.receive(token, child);
  }
  if (call.rank() != 0) {
    const pml::Rank parent = (call.rank() - 1) / 2;
    co_await call.send(token, parent);
    co_await call.receive(token, parent);
  }
  for (pml::Rank child = first_child; child < end_of_children; ++child) {
    co_await call.send(token, child);
  }
  call.throw_if_failed();
}

}  // namespace

void await_wired_up_groups(Engine& engine) {
  // From the end of a flush on, no transport reports a peer that has ended.
  engine.progress().run(engine.transports().flush());
  std::list<base::Completion> barriers;
  for (const boot::Ranks& ranks : engine.job().wired_up_groups()) {
    engine.scheduler().start(pass_tree_barrier(engine, ranks), barriers.emplace_back());
  }
  for (const base::Completion& barrier : barriers) {
    engine.progress().wait(barrier);
  }
  for (const base::Completion& barrier : barriers) {
    barrier.throw_if_failed();
  }
}

}  // namespace weft::runtime
