#include "base/os/local_socket.hpp"

#include <sys/random.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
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

std::string to_text(const SocketName& name) {
  return format("{:016x}{:016x}", name[0], name[1]);
}

std::optional<SocketName> parse_socket_name(std::string_view text) {
  constexpr std::size_t digits = 16;
  SocketName name{};
  if (text.size() != name.size() * digits) {
    return std::nullopt;
  }
  for (std::uint64_t& word : name) {
    const char* const end = text.data() + digits;
    if (std::from_chars(text.data(), end, word, 16).ptr != end) {
      return std::nullopt;
    }
    text.remove_prefix(digits);
  }
  return name;
}

SocketAddress::SocketAddress(const SocketName& name) {
  const std::string text = "weft-" + to_text(name);
  address_.sun_family = AF_UNIX;

  // A path that starts with a null byte is abstract.
  text.copy(&address_.sun_path[1], text.size());
  size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + text.size());
}

Descriptor open_local_socket(int type) {
  return Descriptor::checked(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "open a Unix socket");
}

SocketName socket_name_for(std::string_view key) {
  return {std::hash<std::string_view>{}(key), geteuid()};
}

std::optional<Descriptor> claim_name(const SocketName& name, int type) {
  const SocketAddress address{name};
  Descriptor claim{socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (claim.is_open() && bind(claim.number(), address.data(), address.size()) != 0) {
    return errno == EADDRINUSE ? std::nullopt : std::optional{Descriptor{}};
  }
  return claim;
}

Descriptor listen_locally(const SocketName& name, int type) {
  std::optional<Descriptor> claim = claim_name(name, type);
  if (claim && (!claim->is_open() || listen(claim->number(), SOMAXCONN) != 0)) {
    fail_with_errno("listen on a Unix socket");
  }
  return std::move(claim).value_or(Descriptor{});
}

Descriptor connect_locally(const SocketName& name) {
  Descriptor socket = open_local_socket(SOCK_STREAM | SOCK_NONBLOCK);
  const SocketAddress address{name};
  if (connect(socket.number(), address.data(), address.size()) != 0) {
    if (errno == ECONNREFUSED) {
      return {};
    }
    fail_with_errno("connect to a Unix socket");
  }
  return socket;
}

Descriptor accept_same_user(const Descriptor& listener) {
  Descriptor caller{accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC)};
  if (!caller.is_open() && (errno == EMFILE || errno == ENFILE)) {
    fail_with_errno("accept a connection (see ulimit -n)");
  }
  return caller.is_open() && leads_to_same_user(caller) ? std::move(caller) : Descriptor{};
}

Doorbell::Doorbell() : socket_{claim_name(name_, SOCK_DGRAM).value_or(Descriptor{})} {
  if (!socket_.is_open()) {
    fail_with_errno("open a Unix socket");
  }
}

void Doorbell::ring(const SocketName& other) const {
  const SocketAddress address{other};
  const char ring = 0;
  sendto(descriptor(), &ring, sizeof ring, 0, address.data(), address.size());
}

void Doorbell::take_one_ring() const {
  char ring = 0;
  recv(descriptor(), &ring, sizeof ring, 0);
}

bool leads_to_same_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.number(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

}  // namespace weft::base
