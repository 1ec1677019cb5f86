#include "boot/port.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "boot/tcp.hpp"

namespace weft::boot {
namespace {

// Callers that say nothing take up a descriptor each. Any more wait in the kernel's queue.
constexpr std::size_t most_callers = 64;
constexpr base::Nanoseconds time_for_the_secret = 10 * base::second;

// It takes the same time wherever they differ.
bool is_same_key(base::Bytes message, const base::SocketName& key) {
  if (message.size() != sizeof key) {
    return false;
  }
  const auto given = base::read_as<base::SocketName>(message);
  return ((given[0] ^ key[0]) | (given[1] ^ key[1])) == 0;
}

std::list<base::Conversation> dial(const PortName& name) {
  std::list<base::Conversation> lines;
  if (base::Descriptor socket = base::connect_locally(name.identity); socket.is_open()) {
    if (!base::leads_to_same_user(socket)) {
      base::fail(MPI_ERR_PORT, "the port belongs to another user");
    }
    lines.emplace_back(std::move(socket));
    return lines;
  }
  for (const in_addr_t address : name.addresses) {
    if (base::Descriptor socket = start_connecting(address, name.tcp_port); socket.is_open()) {
      lines.emplace_back(std::move(socket));
    }
  }
  return lines;
}

// Not every address of a host leads to it from here, and the secret is for the right one alone.
base::Conversation first_to_greet(std::list<base::Conversation> lines, const PortName& name,
                                  const base::Pause& pause) {
  for (; !lines.empty(); pause()) {
    for (auto line = lines.begin(); line != lines.end();) {
      std::optional<base::Packed> greeting;
      try {
        greeting = line->try_hear(sizeof name.identity);
      } catch (const base::Error&) {
        greeting.emplace();
      }
      if (greeting && is_same_key(*greeting, name.identity)) {
        return std::move(*line);
      }
      line = greeting ? lines.erase(line) : std::next(line);
    }
  }
  base::fail(MPI_ERR_PORT, "the port is closed, or its host cannot be reached from this one");
}

}  // namespace

Port::Port()
    : name_{.identity = base::random_socket_name(), .secret = base::random_socket_name()},
      local_listener_{base::listen_locally(name_.identity)} {}

void Port::open_to_other_hosts(in_addr_t address, std::uint16_t tcp_port) {
  tcp_listener_ = listen_on_tcp(address, tcp_port);
  name_.tcp_port = tcp_port_of(tcp_listener_);
  name_.addresses = address == INADDR_ANY ? own_addresses() : std::vector{address};
  name_.addresses.resize(std::min(name_.addresses.size(), PortName::most_addresses));
}

base::Conversation Port::accept(const base::Pause& pause) {
  for (;; pause()) {
    if (std::optional<base::Conversation> line = try_accept()) {
      return std::move(*line);
    }
  }
}

std::optional<base::Conversation> Port::try_accept() {
  if (callers_.size() < most_callers) {
    greet(base::accept_same_user(local_listener_));
    greet(tcp_listener_.is_open() ? accept_from_other_host(tcp_listener_) : base::Descriptor{});
  }
  for (auto caller = callers_.begin(); caller != callers_.end();) {
    const Standing standing = standing_of(*caller);
    if (standing == Standing::entitled) {
      base::Conversation line = std::move(caller->line);
      callers_.erase(caller);
      return line;
    }
    caller = standing == Standing::silent ? std::next(caller) : callers_.erase(caller);
  }
  return std::nullopt;
}

void Port::greet(base::Descriptor socket) {
  if (!socket.is_open()) {
    return;
  }
  try {
    base::Conversation line{std::move(socket)};
    line.say(base::bytes_of(name_.identity));
    callers_.push_back({std::move(line), base::now()});
  } catch (const base::Error&) {
    // It gave up before its turn came.
  }
}

Port::Standing Port::standing_of(Caller& caller) const {
  try {
    const std::optional<base::Packed> secret = caller.line.try_hear(sizeof name_.secret);
    if (!secret) {
      const bool has_time = base::now() - caller.greeted_at < time_for_the_secret;
      return has_time ? Standing::silent : Standing::unwelcome;
    }
    if (!is_same_key(*secret, name_.secret) || caller.line.other_side_has_hung_up()) {
      return Standing::unwelcome;
    }
    caller.line.say({});
    return Standing::entitled;
  } catch (const base::Error&) {
    return Standing::unwelcome;
  }
}

base::Conversation call_port(const PortName& name, const base::Pause& pause) {
  base::Conversation line = first_to_greet(dial(name), name, pause);
  try {
    line.say(base::bytes_of(name.secret));
    line.hear(pause, 0);
  } catch (const base::Error& error) {
    if (error.code() != MPI_ERR_PROC_ABORTED) {
      throw;
    }
    base::fail(MPI_ERR_PORT, "the port has closed, or its name was not copied exactly");
  }
  return line;
}

}  // namespace weft::boot
