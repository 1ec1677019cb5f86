// Unix sockets in Linux's abstract namespace, whose names vanish with their processes.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/os/descriptor.hpp"

namespace weft::base {

// From the kernel's generator, so that no other process can guess it.
std::uint64_t random_word();

using SocketName = std::array<std::uint64_t, 2>;

inline SocketName random_socket_name() {
  return {random_word(), random_word()};
}

// As 32 hexadecimal digits, and back.
std::string to_text(const SocketName& name);
std::optional<SocketName> parse_socket_name(std::string_view text);

class SocketAddress {
 public:
  explicit SocketAddress(const SocketName& name);

  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&address_); }
  socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{};
  socklen_t size_;
};

// `type` is as for socket(2). Both are close-on-exec.
Descriptor open_local_socket(int type);
Descriptor open_local_socket(int type, const SocketName& name);

// Streams. None of the three waits: each returns a descriptor that is not open if the name is
// taken, if nobody listens there, or if no process of this user is calling.
Descriptor listen_locally(const SocketName& name);
Descriptor connect_locally(const SocketName& name);
Descriptor accept_same_user(const Descriptor& listener);

// Any user can listen on any name and connect to any, so both ends have to ask this.
bool leads_to_same_user(const Descriptor& socket);

}  // namespace weft::base
