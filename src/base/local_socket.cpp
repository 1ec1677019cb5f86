#include "base/local_socket.hpp"

#include <sys/random.h>

#include <cerrno>
#include <cstddef>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::base {

std::uint64_t random_word() {
  std::uint64_t word = 0;
  while (getrandom(&word, sizeof word, 0) < 0) {
    if (errno != EINTR) {
      fail_with_errno("get a random number");
    }
  }
  return word;
}

SocketAddress::SocketAddress(const SocketName& name) {
  const std::string text = format("weft-{:016x}{:016x}", name[0], name[1]);
  address_.sun_family = AF_UNIX;

  // A path that starts with a null byte is abstract.
  text.copy(&address_.sun_path[1], text.size());
  size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + text.size());
}

Descriptor open_local_socket(int type) {
  return Descriptor::checked(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "open a Unix socket");
}

Descriptor open_local_socket(int type, const SocketName& name) {
  Descriptor socket = open_local_socket(type);
  const SocketAddress address{name};
  if (bind(socket.number(), address.data(), address.size()) != 0) {
    fail_with_errno("name a Unix socket");
  }
  return socket;
}

}  // namespace weft::base
