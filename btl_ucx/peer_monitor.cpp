#include "btl_ucx/peer_monitor.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <utility>

#include "base/error.hpp"
#include "base/os/tcp.hpp"

namespace weft::btl_ucx {
namespace {

// A host that is awaited gets a fresh handshake this often. TCP's own repeats grow too far apart,
// and stop as soon as ARP fails.
constexpr base::Nanoseconds time_for_a_handshake = 2 * base::second;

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

PeerMonitor::PeerMonitor(std::span<const std::string> interfaces, base::Keepalive keepalive)
    : keepalive_{keepalive}, name_{base::random_socket_name()} {
  listeners_.push_back(base::listen_locally(name_));
  for (const in_addr_t address : base::own_addresses(interfaces)) {
    sockaddr_in& own = addresses_.emplace_back(base::tcp_address(address));
    listeners_.push_back(base::listen_on_tcp(own, MPI_ERR_OTHER));
  }
}

bool PeerMonitor::watch(boot::Peer peer, const base::SocketName& name) {
  base::Descriptor socket = base::open_local_socket(SOCK_STREAM | SOCK_NONBLOCK);
  const base::SocketAddress address{name};
  if (connect(socket.number(), address.data(), address.size()) != 0) {
    // A peer whose queue of connections is full lives, and is left to the launcher to watch.
    return errno != ECONNREFUSED;
  }
  keepalives_.push_back({peer, std::move(socket)});
  return true;
}

void PeerMonitor::watch_remote(boot::Peer peer, base::Bytes addresses) {
  std::ranges::move(dial(peer, foreign_among(addresses)), std::back_inserter(keepalives_));
}

bool PeerMonitor::await_remote(boot::Peer peer, base::Bytes addresses, base::Nanoseconds since) {
  const std::vector<sockaddr_in> foreign = foreign_among(addresses);
  const base::Nanoseconds limit = since + keepalive_.probing_seconds() * base::second;
  do {
    std::vector<KeepaliveSocket> sockets = dial(peer, foreign);
    if (foreign.empty() || any_answers(sockets, base::now() + time_for_a_handshake)) {
      std::ranges::move(sockets, std::back_inserter(keepalives_));
      return true;
    }
  } while (base::now() < limit);
  return false;
}

// A container engine's bridge, say, has the same address on every node.
std::vector<sockaddr_in> PeerMonitor::foreign_among(base::Bytes addresses) const {
  constexpr std::size_t size = sizeof(sockaddr_in);
  std::vector<sockaddr_in> foreign;
  for (; addresses.size() >= size; addresses = addresses.subspan(size)) {
    const auto address = base::read_as<sockaddr_in>(addresses);
    if (std::ranges::none_of(addresses_, [&](const sockaddr_in& own) {
          return own.sin_addr.s_addr == address.sin_addr.s_addr;
        })) {
      foreign.push_back(address);
    }
  }
  return foreign;
}

std::vector<PeerMonitor::KeepaliveSocket> PeerMonitor::dial(
    boot::Peer peer, std::span<const sockaddr_in> addresses) const {
  std::vector<KeepaliveSocket> sockets;
  for (const sockaddr_in& address : addresses) {
    base::Descriptor socket = base::start_connecting(address, base::keepalive_options(keepalive_));
    if (socket.is_open()) {
      sockets.push_back({peer, std::move(socket), true});
    }
  }
  return sockets;
}

std::vector<pollfd> PeerMonitor::polling_for(std::span<const KeepaliveSocket> sockets,
                                             short events) {
  std::vector<pollfd> watched;
  watched.reserve(sockets.size());
  for (const KeepaliveSocket& keepalive : sockets) {
    watched.push_back({keepalive.socket.number(), events});
  }
  return watched;
}

// Without an answer it returns only at the deadline, even if every socket has failed before.
bool PeerMonitor::any_answers(std::span<const KeepaliveSocket> sockets,
                              base::Nanoseconds deadline) {
  std::vector<pollfd> watched = polling_for(sockets, POLLOUT);
  do {
    const base::Nanoseconds left = std::max<base::Nanoseconds>(deadline - base::now(), 0);
    const auto milliseconds = static_cast<int>(left / base::millisecond) + 1;
    if (poll(watched.data(), watched.size(), milliseconds) < 0 && errno != EINTR) {
      base::fail_with_errno("wait for another node");
    }
    for (std::size_t index = 0; index < watched.size(); ++index) {
      if (watched[index].revents == 0) {
        continue;
      }
      const base::Descriptor& socket = sockets[index].socket;
      if (was_ever_connected(socket) || error_of(socket) == ECONNREFUSED) {
        return true;
      }
      watched[index] = {.fd = -1};
    }
  } while (base::now() < deadline);
  return false;
}

std::vector<PeerMonitor::PeerFailure> PeerMonitor::take_failures() {
  std::vector<pollfd> watched = polling_for(keepalives_, POLLIN);
  std::vector<PeerFailure> failures;
  if (watched.empty() || poll(watched.data(), watched.size(), 0) <= 0) {
    return failures;
  }
  for (std::size_t index = 0; index < keepalives_.size(); ++index) {
    if (watched[index].revents == 0) {
      continue;
    }
    KeepaliveSocket& keepalive = keepalives_[index];
    if (!keepalive.is_remote) {
      failures.push_back({keepalive.peer, false});
    } else if (was_ever_connected(keepalive.socket)) {
      failures.push_back({keepalive.peer, error_of(keepalive.socket) != ECONNRESET});
    }
    keepalive.socket = {};
  }
  std::erase_if(keepalives_,
                [](const KeepaliveSocket& keepalive) { return !keepalive.socket.is_open(); });
  return failures;
}

}  // namespace weft::btl_ucx
