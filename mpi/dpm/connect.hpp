// Intercommunicators between groups that share no communicator: ports, sockets and parents.
//
// The leaders connect through a boot::Port, and then the groups are joined like any other two.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/immovable.hpp"
#include "base/os/message_socket.hpp"
#include "base/ref.hpp"
#include "boot/dpm/names.hpp"
#include "boot/dpm/port.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/object/info.hpp"

namespace weft::mpi {

// The ports that this process has open, and the names that it has published.
class Ports : base::Immovable {
 public:
  explicit Ports(runtime::Engine& engine);

  // Takes the hints ip_address and ip_port, and returns the port's name.
  std::string open(const Info& hints);
  void close(std::string_view name);

  // Waits for a client. Throws MPI_ERR_PORT if the port is not open here, or is closed meanwhile.
  base::MessageSocket accept(std::string_view name, const base::WaitCallback& on_wait);

  boot::Names& names() { return *names_; }

 private:
  std::shared_ptr<boot::Port> find(std::string_view name) const;

  std::map<std::string, std::shared_ptr<boot::Port>, std::less<>> open_;
  std::unique_ptr<boot::Names> names_;
};

// Finds the other group's leader. Only the root calls it, and its error is every rank's.
using LeaderConnector = std::function<base::MessageSocket(const base::WaitCallback&)>;

// Collective over `local` and the other group.
base::Ref<Communicator> connect_groups(Communicator& local, int root,
                                       const LeaderConnector& connect_leaders);

// A callback that throws MPI_ERR_PORT once the seconds of the hint "timeout" have passed, or
// `default_seconds` without the hint. Zero is no limit.
base::WaitCallback with_time_limit(const Info& hints, double default_seconds,
                                   base::WaitCallback on_wait);

// MPI_Comm_join. The socket is left as it was found. The result has the error handler of `self`,
// unless that is null.
base::Ref<Communicator> connect_over_socket(runtime::Engine& engine, int socket,
                                            const Communicator* self);

// Null in a job that was not spawned. It gives `world` and `self` the first error handler that the
// parent has chosen.
base::Ref<Communicator> connect_to_parent(Communicator& world, Communicator& self);

// Waits for all members. If this is their last communicator with each other's jobs, it returns only
// once every member of this job has disconnected from the other jobs, so that any may fail at once
// without harming those jobs.
void disconnect(Communicator& communicator);

}  // namespace weft::mpi
