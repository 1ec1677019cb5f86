#include "runtime/disconnect.hpp"

#include <algorithm>
#include <vector>

#include "runtime/constructors.hpp"
#include "runtime/engine.hpp"
#include "runtime/meeting.hpp"

namespace weft::runtime {

void disconnect(Communicator& communicator) {
  Engine& engine = communicator.engine();
  pml::Progress& progress = engine.progress();
  std::vector<boot::Peer> own;
  std::vector<boot::Peer> strangers;
  for (const Group* group : {&communicator.group(), &communicator.remote_group()}) {
    for (const boot::Peer peer : group->members()) {
      (engine.job().is_of_own_job(peer) ? own : strangers).push_back(peer);
    }
  }
  if (strangers.empty()) {
    progress.run(coll::barrier(blocking_call(communicator)));
    return;
  }
  Acquaintances& acquaintances = engine.acquaintances();
  const int is_last = acquaintances.holds_each_once(strangers) ? 1 : 0;
  const Sides<int> answers = progress.run(gather_from_sides(blocking_call(communicator), is_last));
  if (std::ranges::count(answers.local, 0) + std::ranges::count(answers.remote, 0) != 0) {
    return;
  }
  acquaintances.part_from(strangers);
  std::ranges::sort(own);
  Meeting meeting{engine, Group{own, engine.job().self()}, "disconnect"};
  progress.run(coll::barrier(meeting.call()));
}

}  // namespace weft::runtime
