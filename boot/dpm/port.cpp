#include "boot/dpm/port.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/config/process_settings.hpp"
#include "base/error.hpp"
#include "base/os/tcp.hpp"

namespace weft::boot {
namespace {

// Each silent client takes up a descriptor. Any more wait in the listen queue.
constexpr std::size_t most_clients = 64;
constexpr base::Nanoseconds time_for_the_secret = 10 * base::second;

// A connection outlasts an outage of WEFT_NETWORK_TIMEOUT, and notices a silent host within about
// twice that time.
std::vector<base::SocketOption> tcp_options() {
  constexpr int milliseconds_per_second = 1000;
  const auto keepalive =
      base::Keepalive::for_outage(base::ProcessSettings::instance().current().network_timeout);
  const int user_timeout = keepalive.retransmitting_seconds() * milliseconds_per_second;
  std::vector<base::SocketOption> options = base::keepalive_options(keepalive);
  options.push_back({SOL_SOCKET, SO_REUSEADDR, 1});
  options.push_back({IPPROTO_TCP, TCP_USER_TIMEOUT, user_timeout});
  options.push_back({IPPROTO_TCP, TCP_NODELAY, 1});
  return options;
}

// Within a host TCP cannot tell which user is at the other end, so it serves only other hosts.
bool is_on_this_host(in_addr_t address) {
  return address == INADDR_ANY || ntohl(address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ||
         std::ranges::count(base::own_addresses(), address) != 0;
}

base::Descriptor accept_from_other_host(const base::Descriptor& listener) {
  sockaddr_in origin{};
  socklen_t size = sizeof origin;
  base::Descriptor caller{
      accept4(listener.number(), reinterpret_cast<sockaddr*>(&origin), &size, SOCK_CLOEXEC)};
  if (!caller.is_open() || is_on_this_host(origin.sin_addr.s_addr)) {
    return {};
  }
  return caller;
}

// The comparison takes the same time wherever the keys differ.
bool is_same_key(base::Bytes message, const base::SocketName& key) {
  if (message.size() != sizeof key) {
    return false;
  }
  const auto given = base::read_as<base::SocketName>(message);
  return ((given[0] ^ key[0]) | (given[1] ^ key[1])) == 0;
}

std::list<base::MessageSocket> start_connections(const PortName& name) {
  std::list<base::MessageSocket> connections;
  if (base::Descriptor socket = base::connect_locally(name.identity); socket.is_open()) {
    if (!base::leads_to_same_user(socket)) {
      base::fail(MPI_ERR_PORT, "the port belongs to another user");
    }
    connections.emplace_back(std::move(socket));
    return connections;
  }
  for (const in_addr_t address : name.addresses) {
    if (is_on_this_host(address)) {
      continue;
    }
    const sockaddr_in other = base::tcp_address(address, name.tcp_port);
    if (base::Descriptor socket = base::start_connecting(other, tcp_options()); socket.is_open()) {
      connections.emplace_back(std::move(socket));
    }
  }
  return connections;
}

// Not every address of a host leads to it from here, and only the right port may get the secret.
base::MessageSocket first_with_identity(std::list<base::MessageSocket> connections,
                                        const PortName& name, const base::WaitCallback& on_wait) {
  for (; !connections.empty(); on_wait()) {
    for (auto connection = connections.begin(); connection != connections.end();) {
      std::optional<base::Packed> identity;
      try {
        identity = connection->try_receive(sizeof name.identity);
      } catch (const base::Error&) {
        identity.emplace();
      }
      if (identity && is_same_key(*identity, name.identity)) {
        return std::move(*connection);
      }
      connection = identity ? connections.erase(connection) : std::next(connection);
    }
  }
  base::fail(MPI_ERR_PORT, "the port is closed, or its host cannot be reached from this one");
}

}  // namespace

Port::Port()
    : name_{.identity = base::random_socket_name(), .secret = base::random_socket_name()},
      local_listener_{base::listen_locally(name_.identity)} {}

void Port::open_to_other_hosts(in_addr_t address, std::uint16_t tcp_port) {
  sockaddr_in own = base::tcp_address(address, tcp_port);
  tcp_listener_ = base::listen_on_tcp(own, MPI_ERR_PORT, tcp_options());
  name_.tcp_port = ntohs(own.sin_port);
  name_.addresses = address == INADDR_ANY ? base::own_addresses() : std::vector{address};
  name_.addresses.resize(std::min(name_.addresses.size(), PortName::most_addresses));
}

base::MessageSocket Port::accept(const base::WaitCallback& on_wait) {
  for (;; on_wait()) {
    if (std::optional<base::MessageSocket> connection = try_accept()) {
      return std::move(*connection);
    }
  }
}

std::optional<base::MessageSocket> Port::try_accept() {
  if (clients_.size() < most_clients) {
    send_identity(base::accept_same_user(local_listener_));
    send_identity(tcp_listener_.is_open() ? accept_from_other_host(tcp_listener_)
                                          : base::Descriptor{});
  }
  for (auto client = clients_.begin(); client != clients_.end();) {
    const AuthState auth_state = auth_state_of(*client);
    if (auth_state == AuthState::accepted) {
      base::MessageSocket connection = std::move(client->connection);
      clients_.erase(client);
      return connection;
    }
    client = auth_state == AuthState::pending ? std::next(client) : clients_.erase(client);
  }
  return std::nullopt;
}

void Port::send_identity(base::Descriptor socket) {
  if (!socket.is_open()) {
    return;
  }
  try {
    base::MessageSocket connection{std::move(socket)};
    connection.post(base::bytes_of(name_.identity));
    clients_.push_back({std::move(connection), base::now()});
  } catch (const base::Error&) {
    // The client gave up before it was accepted.
  }
}

Port::AuthState Port::auth_state_of(Client& client) const {
  try {
    const std::optional<base::Packed> secret = client.connection.try_receive(sizeof name_.secret);
    if (!secret) {
      const bool has_time = base::now() - client.accepted_at < time_for_the_secret;
      return has_time ? AuthState::pending : AuthState::rejected;
    }
    if (!is_same_key(*secret, name_.secret) || client.connection.peer_has_closed()) {
      return AuthState::rejected;
    }
    client.connection.post({});
    return AuthState::accepted;
  } catch (const base::Error&) {
    return AuthState::rejected;
  }
}

base::MessageSocket connect_to_port(const PortName& name, const base::WaitCallback& on_wait) {
  base::MessageSocket connection = first_with_identity(start_connections(name), name, on_wait);
  try {
    connection.post(base::bytes_of(name.secret));
    connection.receive(on_wait, 0);
  } catch (const base::Error& error) {
    if (error.code() != MPI_ERR_PROC_ABORTED) {
      throw;
    }
    base::fail(MPI_ERR_PORT, "the port has closed, or its name was not copied exactly");
  }
  return connection;
}

}  // namespace weft::boot
