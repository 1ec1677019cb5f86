#include "btl_ucx/lifeline.hpp"

#include <poll.h>

#include <cerrno>
#include <utility>

#include "base/error.hpp"

namespace weft::btl_ucx {

Lifelines::Lifelines()
    : name_{base::random_socket_name()}, listener_{base::open_local_socket(SOCK_STREAM, name_)} {
  if (listen(listener_.number(), SOMAXCONN) != 0) {
    base::fail_with_errno("listen on a Unix socket");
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

std::vector<boot::Peer> Lifelines::take_broken() {
  std::vector<pollfd> watched;
  watched.reserve(lines_.size());
  for (const Line& line : lines_) {
    watched.push_back({line.socket.number(), POLLIN});
  }
  std::vector<boot::Peer> broken;
  if (watched.empty() || poll(watched.data(), watched.size(), 0) <= 0) {
    return broken;
  }
  for (std::size_t index = 0; index < lines_.size(); ++index) {
    if (watched[index].revents != 0) {
      broken.push_back(lines_[index].peer);
      lines_[index].socket = {};
    }
  }
  std::erase_if(lines_, [](const Line& line) { return !line.socket.is_open(); });
  return broken;
}

}  // namespace weft::btl_ucx
