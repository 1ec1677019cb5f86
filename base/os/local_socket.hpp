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

// From the OS's generator, so that no other process can guess it.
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

// `type` is as for socket(2). The descriptor is close-on-exec.
Descriptor open_local_socket(int type);

// The same name in each of this user's processes.
SocketName socket_name_for(std::string_view key);

// Elects one process of the host, which holds the name until it closes the descriptor. The others
// get nothing. It does not throw: after any other failure the descriptor is not open.
std::optional<Descriptor> claim_name(const SocketName& name, int type = SOCK_STREAM);

// None of the three waits: each returns a descriptor that is not open if the name is taken, if
// nobody listens there, or if no process of this user is connecting.
Descriptor listen_locally(const SocketName& name, int type = SOCK_STREAM);
Descriptor connect_locally(const SocketName& name);
Descriptor accept_same_user(const Descriptor& listener);

// A socket on which one thread sleeps, and with which any thread or process can wake another.
class Doorbell {
 public:
  Doorbell();

  const SocketName& name() const { return name_; }
  int descriptor() const { return socket_.number(); }

  // Neither waits. A doorbell whose queue is full is ringing already.
  void ring(const SocketName& other) const;
  void take_one_ring() const;

 private:
  SocketName name_ = random_socket_name();
  Descriptor socket_;
};

// Any user can listen on any name and connect to any, so both ends have to ask this.
bool leads_to_same_user(const Descriptor& socket);

}  // namespace weft::base
