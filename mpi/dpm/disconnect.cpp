#include "mpi/dpm/disconnect.hpp"

#include <algorithm>
#include <vector>

#include "mpi/comm/constructors.hpp"
#include "runtime/engine.hpp"
#include "runtime/temporary_team.hpp"

namespace weft::mpi {

void disconnect(Communicator& communicator) {
  runtime::Engine& engine = communicator.engine();
  pml::Progress& progress = engine.progress();
  std::vector<boot::Peer> own;
  std::vector<boot::Peer> foreign_peers;
  for (const Group* group : {&communicator.group(), &communicator.remote_group()}) {
    for (const boot::Peer peer : group->members()) {
      (engine.job().is_of_own_job(peer) ? own : foreign_peers).push_back(peer);
    }
  }
  if (foreign_peers.empty()) {
    progress.run(coll::barrier(blocking_call(communicator)));
    return;
  }
  runtime::ConnectedJobs& connected_jobs = engine.connected_jobs();
  const int is_last = connected_jobs.is_last_reference_to(foreign_peers) ? 1 : 0;
  const Sides<int> answers = progress.run(gather_from_sides(blocking_call(communicator), is_last));
  if (std::ranges::count(answers.local, 0) + std::ranges::count(answers.remote, 0) != 0) {
    return;
  }
  connected_jobs.disconnect_from(foreign_peers);
  std::ranges::sort(own);
  runtime::TemporaryTeam temporary_team{engine, own, "disconnect"};
  progress.run(coll::barrier(temporary_team.call()));
}

}  // namespace weft::mpi
