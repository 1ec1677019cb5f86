#include "mpi/dpm/connect.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <cstdlib>
#include <optional>
#include <utility>

#include <algorithm>
#include <vector>
#include "base/cpu.hpp"
#include "base/os/local_socket.hpp"
#include "boot/dpm/job_monitor.hpp"
#include "boot/process_environment.hpp"
#include "coll/agree.hpp"
#include "mpi/comm/constructors.hpp"
#include "mpi/comm/intercommunicators.hpp"
#include "mpi/comm/leader_exchange.hpp"
#include "mpi/dpm/spawning.hpp"
#include "mpi/init/process.hpp"
#include "runtime/backoff_wait.hpp"
#include "runtime/connected_jobs.hpp"
#include "runtime/engine.hpp"
#include "runtime/temporary_team.hpp"

namespace weft::mpi {
namespace {

template <class Parse>
auto parsed_hint(const Info& hints, std::string_view key, std::string_view kind, Parse parse) {
  const std::optional<std::string_view> text = hints.find(key);
  const auto value = text ? parse(base::trim(*text)) : std::nullopt;
  if (text && !value) {
    base::fail(MPI_ERR_INFO_VALUE, "the hint {} is {:?}, but must be {}", key, *text, kind);
  }
  return value;
}

base::Task<base::Packed> swap_over(base::MessageSocket& connection, base::Packed own) {
  connection.post(own);
  std::optional<base::Packed> answer;
  co_await base::until([&] {
    if (!answer) {
      answer = connection.try_receive();
    }
    return answer && connection.try_flush();
  });
  co_return std::move(answer).value();
}

void monitor_other_job(runtime::Engine& engine, boot::Peer other_leader,
                       base::MessageSocket connection) {
  boot::Job& job = engine.job();
  if (job.is_of_own_job(other_leader)) {
    return;
  }
  const auto on_failure = [host = job.host_name(other_leader)] {
    Process::instance().abort(
        EXIT_FAILURE,
        base::format("a job on {} to which this one is connected has failed, or is cut off", host));
  };
  engine.connected_jobs().add_monitor(
      other_leader, std::make_unique<boot::JobMonitor>(std::move(connection), on_failure));
}

base::MessageSocket duplicate_socket(int socket) {
  int type = 0;
  socklen_t size = sizeof type;
  if (getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_STREAM) {
    base::fail(MPI_ERR_ARG, "descriptor {} is not a stream socket", socket);
  }
  return base::MessageSocket{
      base::Descriptor::checked(fcntl(socket, F_DUPFD_CLOEXEC, 0), "duplicate the socket")};
}

// The user's socket has to be given back, so it only carries the name of a port. A client that
// cannot connect to the port sends the cause over the socket.
base::MessageSocket accept_as_server(base::MessageSocket& socket, bool is_near,
                                     const base::WaitCallback& on_wait) {
  boot::Port port;
  if (!is_near) {
    port.open_to_other_hosts();
  }
  socket.post(base::bytes_of_text(port.name().text()));
  return port.accept([&] {
    on_wait();
    if (const std::optional<base::Packed> error_text = socket.try_receive()) {
      throw base::Error{MPI_ERR_PORT, base::text_of(*error_text)};
    }
  });
}

base::MessageSocket connect_as_client(base::MessageSocket& socket,
                                      const base::WaitCallback& on_wait) {
  const base::Packed name = socket.receive(on_wait, MPI_MAX_PORT_NAME);
  try {
    return boot::connect_to_port(boot::PortName::parse(base::text_of(name)), on_wait);
  } catch (const base::Error& error) {
    socket.send(base::bytes_of_text(error.what()), on_wait);
    throw;
  }
}

base::MessageSocket connect_leaders_over(base::MessageSocket socket,
                                         const base::WaitCallback& on_wait) {
  const base::SocketName random_id = base::random_socket_name();
  const std::string domain = boot::own_memory_domain();
  base::Serializer own;
  own.value(random_id);
  own.text(domain);
  socket.send(own.packed(), on_wait);

  const base::Packed answer = socket.receive(on_wait, MPI_MAX_PORT_NAME);
  base::Deserializer other{answer};
  const bool is_server = random_id < other.value<base::SocketName>();
  return is_server ? accept_as_server(socket, other.text() == domain, on_wait)
                   : connect_as_client(socket, on_wait);
}

}  // namespace

Ports::Ports(runtime::Engine& engine)
    : names_{engine.job().open_names(engine.settings().name_scope)} {}

std::string Ports::open(const Info& hints) {
  const auto address = parsed_hint(hints, "ip_address", "an IPv4 address", boot::parse_address);
  const auto number =
      parsed_hint(hints, "ip_port", "a number up to 65535", base::parse_integer<std::uint16_t>);
  const auto port = std::make_shared<boot::Port>();
  port->open_to_other_hosts(address.value_or(INADDR_ANY), number.value_or(0));
  return open_.emplace(port->name().text(), port).first->first;
}

void Ports::close(std::string_view name) {
  open_.erase(find(name)->name().text());
}

base::MessageSocket Ports::accept(std::string_view name, const base::WaitCallback& on_wait) {
  const std::shared_ptr<boot::Port> port = find(name);
  return port->accept([&] {
    on_wait();
    find(name);
  });
}

std::shared_ptr<boot::Port> Ports::find(std::string_view name) const {
  const auto port = open_.find(base::trim(name));
  if (port == open_.end()) {
    base::fail(MPI_ERR_PORT, "this process has no open port of that name");
  }
  return port->second;
}

base::Ref<Communicator> connect_groups(Communicator& local, int root,
                                       const LeaderConnector& connect_leaders) {
  runtime::Engine& engine = local.engine();
  std::optional<base::MessageSocket> connection;
  int other_root = 0;
  base::FirstError failure;
  if (local.rank() == root) {
    failure.attempt_now([&] {
      const base::WaitCallback on_wait = runtime::backoff_wait(engine);
      connection = connect_leaders(on_wait);
      connection->send(base::bytes_of(root), on_wait);
      other_root = base::Deserializer{connection->receive(on_wait)}.value<int>();
    });
  }
  const LeaderExchange leader_exchange{blocking_call(local), root, [&connection](base::Packed own) {
                                         return swap_over(*connection, std::move(own));
                                       }};
  runtime::run_with_backoff(engine, coll::bcast_error(leader_exchange.call, failure, root))
      .throw_if_any();

  base::Ref<Communicator> joined = runtime::run_with_backoff(
      engine, join_through_leaders(engine, local.group(), leader_exchange));
  joined->error_handler = local.error_handler;
  if (connection) {
    monitor_other_job(engine, joined->remote_group().members()[other_root], std::move(*connection));
  }
  return joined;
}

base::WaitCallback with_time_limit(const Info& hints, double default_seconds,
                                   base::WaitCallback on_wait) {
  const auto hint = parsed_hint(hints, "timeout", "a whole number of seconds",
                                base::parse_integer<std::uint32_t>);
  const double seconds = hint ? *hint : default_seconds;
  if (seconds == 0) {
    return on_wait;
  }
  return [seconds, start = base::now(), on_wait = std::move(on_wait)] {
    if (static_cast<double>(base::now() - start) / base::second > seconds) {
      base::fail(MPI_ERR_PORT, "the other side did not come within the timeout of {} s", seconds);
    }
    on_wait();
  };
}

base::Ref<Communicator> connect_over_socket(runtime::Engine& engine, int socket,
                                            const Communicator* self) {
  // Threads may join at the same time, and must not share a team for that.
  const base::Ref<Communicator> alone = Communicator::self(engine);
  if (self != nullptr) {
    alone->error_handler = self->error_handler;
  }
  return connect_groups(*alone, 0, [socket](const base::WaitCallback& on_wait) {
    return connect_leaders_over(duplicate_socket(socket), on_wait);
  });
}

base::Ref<Communicator> connect_to_parent(Communicator& world, Communicator& self) {
  const boot::ParentInfo& parent_info = world.engine().job().parent_info();
  if (parent_info.parent_port.empty()) {
    return {};
  }
  if (!parent_info.first_handler.empty()) {
    world.error_handler = self.error_handler = first_handler_named(parent_info.first_handler);
  }
  base::Ref<Communicator> parent = connect_groups(world, 0, [&](const base::WaitCallback& on_wait) {
    return boot::connect_to_port(boot::PortName::parse(parent_info.parent_port), on_wait);
  });
  parent->name = "MPI_COMM_PARENT";
  return parent;
}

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
