#include "boot/dpm/tcp.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/config/process_settings.hpp"
#include "base/error.hpp"
#include "base/os/keepalive.hpp"

namespace weft::boot {
namespace {

struct SocketOption {
  int level;
  int name;
  int value;
};

// An accepted socket inherits them from its listener.
auto tcp_options() {
  constexpr int milliseconds_per_second = 1000;
  const auto keepalive =
      base::Keepalive::for_outage(base::ProcessSettings::instance().current().network_timeout);
  return std::to_array<SocketOption>({
      {SOL_SOCKET, SO_REUSEADDR, 1},
      {SOL_SOCKET, SO_KEEPALIVE, 1},
      {IPPROTO_TCP, TCP_KEEPIDLE, base::Keepalive::idle_seconds},
      {IPPROTO_TCP, TCP_KEEPINTVL, keepalive.interval_seconds},
      {IPPROTO_TCP, TCP_KEEPCNT, keepalive.probes},
      {IPPROTO_TCP, TCP_USER_TIMEOUT, keepalive.retransmitting_seconds() * milliseconds_per_second},
      {IPPROTO_TCP, TCP_NODELAY, 1},
  });
}

base::Descriptor new_tcp_socket() {
  auto made = base::Descriptor::checked(
      socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a TCP socket");
  for (const auto& [level, name, value] : tcp_options()) {
    // A kernel that lacks one is only slower to notice trouble.
    setsockopt(made.number(), level, name, &value, sizeof value);
  }
  return made;
}

struct TcpAddress {
  sockaddr_in fields{};
  socklen_t size = sizeof fields;

  sockaddr* generic() { return reinterpret_cast<sockaddr*>(&fields); }
};

TcpAddress tcp_address(in_addr_t address, std::uint16_t tcp_port) {
  return {{.sin_family = AF_INET, .sin_port = htons(tcp_port), .sin_addr = {address}}};
}

bool is_on_this_host(in_addr_t address) {
  const std::vector<in_addr_t> own = own_addresses();
  return address == INADDR_ANY || ntohl(address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ||
         std::ranges::find(own, address) != own.end();
}

}  // namespace

std::vector<in_addr_t> own_addresses() {
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) {
    base::fail_with_errno("list this host's addresses");
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner{interfaces, freeifaddrs};
  std::vector<in_addr_t> addresses;
  for (const ifaddrs* entry = interfaces; entry != nullptr; entry = entry->ifa_next) {
    const bool leads_out = (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
    if (leads_out && entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET) {
      addresses.push_back(reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr.s_addr);
    }
  }
  return addresses;
}

base::Descriptor listen_on_tcp(in_addr_t address, std::uint16_t tcp_port) {
  base::Descriptor listener = new_tcp_socket();
  TcpAddress own = tcp_address(address, tcp_port);
  if (bind(listener.number(), own.generic(), own.size) != 0 ||
      listen(listener.number(), SOMAXCONN) != 0) {
    base::fail(MPI_ERR_PORT, "cannot listen for other hosts: {}", std::strerror(errno));
  }
  return listener;
}

std::uint16_t tcp_port_of(const base::Descriptor& listener) {
  TcpAddress own;
  if (getsockname(listener.number(), own.generic(), &own.size) != 0) {
    base::fail_with_errno("learn the number of a TCP port");
  }
  return ntohs(own.fields.sin_port);
}

base::Descriptor accept_from_other_host(const base::Descriptor& listener) {
  TcpAddress origin;
  base::Descriptor caller{accept4(listener.number(), origin.generic(), &origin.size, SOCK_CLOEXEC)};
  if (!caller.is_open() || is_on_this_host(origin.fields.sin_addr.s_addr)) {
    return {};
  }
  return caller;
}

base::Descriptor start_connecting(in_addr_t address, std::uint16_t tcp_port) {
  if (is_on_this_host(address)) {
    return {};
  }
  base::Descriptor connection = new_tcp_socket();
  TcpAddress other = tcp_address(address, tcp_port);
  if (connect(connection.number(), other.generic(), other.size) != 0 && errno != EINPROGRESS) {
    return {};
  }
  return connection;
}

void time_out_by_keepalive(int socket) {
  const int none = 0;
  setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &none, sizeof none);
}

}  // namespace weft::boot
