#include "base/os/tcp.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/error.hpp"

namespace weft::base {
namespace {

Descriptor open_tcp_socket(std::span<const SocketOption> options) {
  auto made = Descriptor::checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                                  "open a TCP socket");
  for (const auto& [level, name, value] : options) {
    // An OS that lacks an option is only slower to notice a failure.
    setsockopt(made.number(), level, name, &value, sizeof value);
  }
  return made;
}

}  // namespace

std::vector<SocketOption> keepalive_options(const Keepalive& keepalive) {
  return {{SOL_SOCKET, SO_KEEPALIVE, 1},
          {IPPROTO_TCP, TCP_KEEPIDLE, Keepalive::idle_seconds},
          {IPPROTO_TCP, TCP_KEEPINTVL, keepalive.interval_seconds},
          {IPPROTO_TCP, TCP_KEEPCNT, keepalive.probes}};
}

std::vector<in_addr_t> own_addresses(std::optional<std::span<const std::string>> interfaces) {
  ifaddrs* first = nullptr;
  if ((!interfaces || !interfaces->empty()) && getifaddrs(&first) != 0) {
    fail_with_errno("list this host's addresses");
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner{first, freeifaddrs};
  std::vector<in_addr_t> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const bool is_wanted = interfaces ? std::ranges::count(*interfaces, entry->ifa_name) != 0
                                      : (entry->ifa_flags & IFF_UP) != 0;
    if (is_wanted && (entry->ifa_flags & IFF_LOOPBACK) == 0 && entry->ifa_addr != nullptr &&
        entry->ifa_addr->sa_family == AF_INET) {
      addresses.push_back(reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr.s_addr);
    }
  }
  return addresses;
}

Descriptor listen_on_tcp(sockaddr_in& address, int error_class,
                         std::span<const SocketOption> options) {
  Descriptor listener = open_tcp_socket(options);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener.number(), generic, size) != 0 || listen(listener.number(), SOMAXCONN) != 0 ||
      getsockname(listener.number(), generic, &size) != 0) {
    fail(error_class, "cannot listen for other hosts: {}", std::strerror(errno));
  }
  return listener;
}

Descriptor start_connecting(const sockaddr_in& address, std::span<const SocketOption> options) {
  Descriptor connection = open_tcp_socket(options);
  const auto* const generic = reinterpret_cast<const sockaddr*>(&address);
  if (connect(connection.number(), generic, sizeof address) != 0 && errno != EINPROGRESS) {
    return {};
  }
  return connection;
}

}  // namespace weft::base
