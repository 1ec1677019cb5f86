// Each message follows its length, in eight bytes.
#include "base/os/message_socket.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "base/error.hpp"

namespace weft::base {
namespace {

using MessageLength = std::uint64_t;

// Checks what send or recv has returned for a buffer that is not empty.
bool has_moved_bytes(ssize_t result) {
  if (result == 0) {
    fail(MPI_ERR_PROC_ABORTED, "the other process has hung up");
  }
  if (result < 0 && errno != EAGAIN && errno != EINTR) {
    fail(MPI_ERR_PROC_ABORTED, "the other process cannot be reached: {}", std::strerror(errno));
  }
  return result > 0;
}

}  // namespace

void MessageSocket::post(Bytes message) {
  const MessageLength length = message.size();
  for (const Bytes part : {bytes_of(length), message}) {
    outgoing_.insert(outgoing_.end(), part.begin(), part.end());
  }
  try_flush();
}

bool MessageSocket::try_flush() {
  while (sent_ < outgoing_.size()) {
    const Bytes rest = Bytes{outgoing_}.subspan(sent_);
    const ssize_t sent = ::send(socket(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (!has_moved_bytes(sent)) {
      return false;
    }
    sent_ += static_cast<std::size_t>(sent);
  }
  outgoing_ = {};
  sent_ = 0;
  return true;
}

std::optional<Packed> MessageSocket::try_receive(std::size_t limit) {
  try_flush();
  if (!receive_up_to(sizeof(MessageLength))) {
    return std::nullopt;
  }
  const auto length = read_as<MessageLength>(incoming_);
  if (length > limit) {
    fail(MPI_ERR_OTHER, "the other end of the socket is not a process of Weft's");
  }
  if (!receive_up_to(sizeof length + length)) {
    return std::nullopt;
  }
  Packed message = std::exchange(incoming_, {});
  message.erase(message.begin(), message.begin() + sizeof length);
  return message;
}

// Memory grows with what arrives, and not with what is announced.
bool MessageSocket::receive_up_to(std::size_t size) {
  std::array<std::byte, 16 * kibibyte> chunk;
  while (incoming_.size() < size) {
    const std::size_t wanted = std::min(chunk.size(), size - incoming_.size());
    const ssize_t received = recv(socket(), chunk.data(), wanted, MSG_DONTWAIT);
    if (!has_moved_bytes(received)) {
      return false;
    }
    incoming_.insert(incoming_.end(), chunk.begin(), chunk.begin() + received);
  }
  return true;
}

void MessageSocket::send(Bytes message, const WaitCallback& on_wait) {
  post(message);
  while (!try_flush()) {
    on_wait();
  }
}

Packed MessageSocket::receive(const WaitCallback& on_wait, std::size_t limit) {
  for (;; on_wait()) {
    if (std::optional<Packed> message = try_receive(limit)) {
      return std::move(*message);
    }
  }
}

void MessageSocket::sleep(int most_milliseconds) const {
  pollfd watch{socket(), static_cast<short>(outgoing_.empty() ? POLLIN : POLLOUT)};
  poll(&watch, 1, most_milliseconds);
}

bool MessageSocket::peer_has_closed() const {
  pollfd watch{socket(), POLLRDHUP};
  return poll(&watch, 1, 0) > 0;
}

std::pair<Descriptor, Descriptor> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_with_errno("make a pair of sockets");
  }
  return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

}  // namespace weft::base
