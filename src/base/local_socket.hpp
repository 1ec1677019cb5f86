// Unix sockets in Linux's abstract namespace, whose names vanish with their processes.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>

#include "base/descriptor.hpp"

namespace weft::base {

// From the kernel's generator, so that no other process can guess it.
std::uint64_t random_word();

using SocketName = std::array<std::uint64_t, 2>;

inline SocketName random_socket_name() {
  return {random_word(), random_word()};
}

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

}  // namespace weft::base
