// Has a launcher start a new job, and waits for that job's leader to call.
//
// Our mpirun is asked over a Unix socket, where the kernel says which user asks; PMIx's loopback
// connection cannot. Any other launcher is asked through PMIx. If there is none, or it cannot do
// this, the process starts an mpirun of its own.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "base/conversation.hpp"
#include "base/immovable.hpp"
#include "base/local_socket.hpp"
#include "base/spawn_request.hpp"

namespace weft::boot {

class OwnMpirun;
class PmixClient;
class Port;

class Spawner : base::Immovable {
 public:
  // It has `desk`, or `launcher`, or neither. `on_failure` is as for OwnMpirun::adopt_children.
  Spawner(std::optional<base::SocketName> desk, PmixClient* launcher,
          std::function<void(int)> on_failure);

  // Waits for the jobs that an mpirun of its own has started.
  ~Spawner();

  // Other calls may run during a pause.
  base::Conversation spawn(base::SpawnRequest request, const base::Pause& pause);

 private:
  using Call = std::optional<base::Conversation>;

  // These two return nothing if the launcher cannot do it. mpirun may add hosts to the request.
  Call spawn_at_desk(const base::SocketName& desk, base::SpawnRequest& request,
                     const base::Pause& pause);
  Call spawn_through_pmix(const base::SpawnRequest& request, const base::Pause& pause);
  base::Conversation spawn_by_itself(const base::SpawnRequest& request, const base::Pause& pause);

  std::optional<base::SocketName> desk_;
  PmixClient* launcher_;
  std::function<void(int)> on_failure_;
  std::list<OwnMpirun> own_mpiruns_;
};

}  // namespace weft::boot
