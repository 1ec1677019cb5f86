#include "runtime/connections.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <cstdlib>
#include <optional>
#include <utility>

#include "base/cpu.hpp"
#include "base/local_socket.hpp"
#include "boot/surroundings.hpp"
#include "boot/tie.hpp"
#include "runtime/acquaintances.hpp"
#include "runtime/dozing.hpp"
#include "runtime/intercommunicators.hpp"
#include "runtime/parley.hpp"
#include "runtime/process.hpp"
#include "runtime/spawning.hpp"

namespace weft::runtime {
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

base::Task<base::Packed> swap_over(base::Conversation& line, base::Packed own) {
  line.say(own);
  std::optional<base::Packed> answer;
  co_await base::until([&] {
    if (!answer) {
      answer = line.try_hear();
    }
    return answer && line.has_said_everything();
  });
  co_return std::move(answer).value();
}

void tie_leaders(Engine& engine, boot::Peer other_leader, base::Conversation line) {
  boot::Job& job = engine.job();
  if (job.is_of_own_job(other_leader)) {
    return;
  }
  const auto on_break = [host = job.host_name(other_leader)] {
    Process::instance().abort(
        EXIT_FAILURE,
        base::format("a job on {} to which this one is connected has failed, or is cut off", host));
  };
  engine.acquaintances().keep(other_leader, std::make_unique<boot::Tie>(std::move(line), on_break));
}

base::Conversation borrow_socket(int socket) {
  int type = 0;
  socklen_t size = sizeof type;
  if (getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_STREAM) {
    base::fail(MPI_ERR_ARG, "descriptor {} is not a stream socket", socket);
  }
  return base::Conversation{
      base::Descriptor::checked(fcntl(socket, F_DUPFD_CLOEXEC, 0), "duplicate the socket")};
}

// The user's socket has to be given back, so it only leads the two to a port. A guest that cannot
// come says why over it.
base::Conversation receive_guest(base::Conversation& socket, bool is_near,
                                 const base::Pause& pause) {
  boot::Port port;
  if (!is_near) {
    port.open_to_other_hosts();
  }
  socket.say(base::bytes_of_text(port.name().text()));
  return port.accept([&] {
    pause();
    if (const std::optional<base::Packed> trouble = socket.try_hear()) {
      throw base::Error{MPI_ERR_PORT, base::text_of(*trouble)};
    }
  });
}

base::Conversation visit_host(base::Conversation& socket, const base::Pause& pause) {
  const base::Packed name = socket.hear(pause, MPI_MAX_PORT_NAME);
  try {
    return boot::call_port(boot::PortName::parse(base::text_of(name)), pause);
  } catch (const base::Error& error) {
    socket.tell(base::bytes_of_text(error.what()), pause);
    throw;
  }
}

base::Conversation approach_over(base::Conversation socket, const base::Pause& pause) {
  const base::SocketName lot = base::random_socket_name();
  const std::string domain = boot::own_memory_domain();
  base::FieldWriter own;
  own.value(lot);
  own.text(domain);
  socket.tell(own.packed(), pause);

  const base::Packed answer = socket.hear(pause, MPI_MAX_PORT_NAME);
  base::FieldReader other{answer};
  const bool is_host = lot < other.value<base::SocketName>();
  return is_host ? receive_guest(socket, other.text() == domain, pause) : visit_host(socket, pause);
}

}  // namespace

Ports::Ports(Engine& engine) : names_{engine.job().open_names(engine.settings().name_scope)} {}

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

base::Conversation Ports::accept(std::string_view name, const base::Pause& pause) {
  const std::shared_ptr<boot::Port> port = find(name);
  return port->accept([&] {
    pause();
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

base::Ref<Communicator> connect_groups(Communicator& local, int root, const Approach& approach) {
  Engine& engine = local.engine();
  std::optional<base::Conversation> line;
  int other_root = 0;
  base::Packed outcome = pack_outcome(base::Bytes{});
  if (local.rank() == root) {
    try {
      const base::Pause pause = dozing(engine);
      line = approach(pause);
      line->tell(base::bytes_of(root), pause);
      other_root = base::FieldReader{line->hear(pause)}.value<int>();
    } catch (...) {
      outcome = pack_outcome(base::current_error());
    }
  }
  const Parley parley{blocking_call(local), root,
                      [&line](base::Packed own) { return swap_over(*line, std::move(own)); }};
  run_dozing(engine, share_outcome(parley.call, root, std::move(outcome)));

  base::Ref<Communicator> joined = run_dozing(engine, join_parties(engine, local.group(), parley));
  joined->error_handler = local.error_handler;
  if (line) {
    tie_leaders(engine, joined->remote_group().members()[other_root], std::move(*line));
  }
  return joined;
}

base::Pause with_time_limit(const Info& hints, double default_seconds, base::Pause pause) {
  const auto hint = parsed_hint(hints, "timeout", "a whole number of seconds",
                                base::parse_integer<std::uint32_t>);
  const double seconds = hint ? *hint : default_seconds;
  if (seconds == 0) {
    return pause;
  }
  return [seconds, start = base::now(), pause = std::move(pause)] {
    if (static_cast<double>(base::now() - start) / base::second > seconds) {
      base::fail(MPI_ERR_PORT, "the other side did not come within the timeout of {} s", seconds);
    }
    pause();
  };
}

base::Ref<Communicator> connect_over_socket(Engine& engine, int socket, const Communicator* self) {
  // Threads may join at the same time, and must not share a team for that.
  const base::Ref<Communicator> alone = Communicator::self(engine);
  if (self != nullptr) {
    alone->error_handler = self->error_handler;
  }
  return connect_groups(*alone, 0, [socket](const base::Pause& pause) {
    return approach_over(borrow_socket(socket), pause);
  });
}

base::Ref<Communicator> connect_to_parent(Communicator& world, Communicator& self) {
  const boot::Inheritance& inheritance = world.engine().job().inheritance();
  if (inheritance.parent_port.empty()) {
    return {};
  }
  if (!inheritance.first_handler.empty()) {
    world.error_handler = self.error_handler = first_handler_named(inheritance.first_handler);
  }
  base::Ref<Communicator> parent = connect_groups(world, 0, [&](const base::Pause& pause) {
    return boot::call_port(boot::PortName::parse(inheritance.parent_port), pause);
  });
  parent->name = "MPI_COMM_PARENT";
  return parent;
}

}  // namespace weft::runtime
