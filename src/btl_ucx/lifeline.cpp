#include "btl_ucx/lifeline.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "base/error.hpp"

namespace weft::btl_ucx {
namespace {

// A line is cut after 5 + 10 * 1 seconds of silence. docs/clusters.md states the time.
constexpr int seconds_before_probing = 5;
constexpr int seconds_between_probes = 1;
constexpr int unanswered_probes = 10;

// The handshake is given up after 1 + 2 + 4 + 8 seconds.
constexpr int repeated_handshakes = 3;

std::vector<sockaddr_in> addresses_of(std::span<const std::string> interfaces) {
  std::vector<sockaddr_in> addresses;
  ifaddrs* first = nullptr;
  if (!interfaces.empty() && getifaddrs(&first) != 0) {
    base::fail_with_errno("list the network interfaces");
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, freeifaddrs};
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr != nullptr && each->ifa_addr->sa_family == AF_INET &&
        (each->ifa_flags & IFF_LOOPBACK) == 0 &&
        std::ranges::find(interfaces, each->ifa_name) != interfaces.end()) {
      addresses.push_back(*reinterpret_cast<const sockaddr_in*>(each->ifa_addr));
    }
  }
  return addresses;
}

base::Descriptor open_tcp_socket() {
  return base::Descriptor::checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                                   "open a TCP socket");
}

// Fills in the port that the kernel chose.
base::Descriptor bind_any_port(sockaddr_in& address) {
  base::Descriptor socket = open_tcp_socket();
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(socket.number(), generic, size) != 0 ||
      getsockname(socket.number(), generic, &size) != 0) {
    base::fail_with_errno("bind a TCP socket");
  }
  return socket;
}

void set_option(const base::Descriptor& socket, int level, int name, int value) {
  if (setsockopt(socket.number(), level, name, &value, sizeof value) != 0) {
    base::fail_with_errno("set the time limits of a TCP socket");
  }
}

template <class Value>
Value option_of(const base::Descriptor& socket, int level, int name) {
  Value value{};
  socklen_t size = sizeof value;
  getsockopt(socket.number(), level, name, &value, &size);
  return value;
}

int error_of(const base::Descriptor& socket) {
  return option_of<int>(socket, SOL_SOCKET, SO_ERROR);
}

// The handshake gives the first measure of the round trip.
bool was_ever_connected(const base::Descriptor& socket) {
  return option_of<tcp_info>(socket, IPPROTO_TCP, TCP_INFO).tcpi_rtt != 0;
}

}  // namespace

Lifelines::Lifelines(std::span<const std::string> interfaces)
    : name_{base::random_socket_name()}, addresses_{addresses_of(interfaces)} {
  listeners_.push_back(base::open_local_socket(SOCK_STREAM, name_));
  for (sockaddr_in& address : addresses_) {
    listeners_.push_back(bind_any_port(address));
  }
  for (const base::Descriptor& listener : listeners_) {
    if (listen(listener.number(), SOMAXCONN) != 0) {
      base::fail_with_errno("listen on a socket");
    }
  }
}

bool Lifelines::watch(boot::Peer peer, const base::SocketName& name) {
  base::Descriptor socket = base::open_local_socket(SOCK_STREAM | SOCK_NONBLOCK);
  const base::SocketAddress address{name};
  if (connect(socket.number(), address.data(), address.size()) != 0) {
    // A peer whose queue of connections is full lives, and is left to the launcher to watch.
    return errno != ECONNREFUSED;
  }
  lines_.push_back({peer, std::move(socket)});
  return true;
}

void Lifelines::watch_remote(boot::Peer peer, base::Bytes addresses) {
  constexpr std::size_t size = sizeof(sockaddr_in);
  for (; addresses.size() >= size; addresses = addresses.subspan(size)) {
    const auto address = base::read_as<sockaddr_in>(addresses);
    // A container engine's bridge, say, has the same address on every node.
    if (std::ranges::any_of(addresses_, [&](const sockaddr_in& own) {
          return own.sin_addr.s_addr == address.sin_addr.s_addr;
        })) {
      continue;
    }
    base::Descriptor socket = open_tcp_socket();
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, seconds_before_probing);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, seconds_between_probes);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, unanswered_probes);
    set_option(socket, IPPROTO_TCP, TCP_SYNCNT, repeated_handshakes);
    if (connect(socket.number(), reinterpret_cast<const sockaddr*>(&address), size) == 0 ||
        errno == EINPROGRESS) {
      lines_.push_back({peer, std::move(socket), true});
    }
  }
}

std::vector<pollfd> Lifelines::polling_for(short events) const {
  std::vector<pollfd> watched;
  watched.reserve(lines_.size());
  for (const Line& line : lines_) {
    watched.push_back({line.socket.number(), events});
  }
  return watched;
}

bool Lifelines::await_answer() {
  std::vector<pollfd> watched = polling_for(POLLOUT);
  for (std::size_t pending = watched.size(); pending > 0;) {
    if (poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) {
      base::fail_with_errno("wait for another node");
    }
    for (std::size_t index = 0; index < watched.size(); ++index) {
      if (watched[index].revents == 0) {
        continue;
      }
      const base::Descriptor& socket = lines_[index].socket;
      if (was_ever_connected(socket) || error_of(socket) == ECONNREFUSED) {
        return true;
      }
      watched[index] = {.fd = -1};
      --pending;
    }
  }
  return watched.empty();
}

std::vector<Lifelines::Break> Lifelines::take_broken() {
  std::vector<pollfd> watched = polling_for(POLLIN);
  std::vector<Break> broken;
  if (watched.empty() || poll(watched.data(), watched.size(), 0) <= 0) {
    return broken;
  }
  for (std::size_t index = 0; index < lines_.size(); ++index) {
    if (watched[index].revents == 0) {
      continue;
    }
    Line& line = lines_[index];
    if (!line.is_remote) {
      broken.push_back({line.peer, false});
    } else if (was_ever_connected(line.socket)) {
      broken.push_back({line.peer, error_of(line.socket) != ECONNRESET});
    }
    line.socket = {};
  }
  std::erase_if(lines_, [](const Line& line) { return !line.socket.is_open(); });
  return broken;
}

}  // namespace weft::btl_ucx
