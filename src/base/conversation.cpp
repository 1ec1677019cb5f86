// Each message follows its length, in eight bytes.
#include "base/conversation.hpp"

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

// Judges what send or recv has returned for a buffer that is not empty.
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

void Conversation::say(Bytes message) {
  FieldWriter framed;
  framed.bytes(message);
  outgoing_.insert(outgoing_.end(), framed.packed().begin(), framed.packed().end());
  has_said_everything();
}

bool Conversation::has_said_everything() {
  while (sent_ < outgoing_.size()) {
    const Bytes rest = Bytes{outgoing_}.subspan(sent_);
    const ssize_t sent = send(socket(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (!has_moved_bytes(sent)) {
      return false;
    }
    sent_ += static_cast<std::size_t>(sent);
  }
  outgoing_ = {};
  sent_ = 0;
  return true;
}

std::optional<Packed> Conversation::try_hear(std::size_t limit) {
  has_said_everything();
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
bool Conversation::receive_up_to(std::size_t size) {
  std::array<std::byte, 16 * kibibyte> piece;
  while (incoming_.size() < size) {
    const std::size_t wanted = std::min(piece.size(), size - incoming_.size());
    const ssize_t received = recv(socket(), piece.data(), wanted, MSG_DONTWAIT);
    if (!has_moved_bytes(received)) {
      return false;
    }
    incoming_.insert(incoming_.end(), piece.begin(), piece.begin() + received);
  }
  return true;
}

void Conversation::tell(Bytes message, const Pause& pause) {
  say(message);
  while (!has_said_everything()) {
    pause();
  }
}

Packed Conversation::hear(const Pause& pause, std::size_t limit) {
  for (;; pause()) {
    if (std::optional<Packed> message = try_hear(limit)) {
      return std::move(*message);
    }
  }
}

void Conversation::sleep(int most_milliseconds) const {
  pollfd watch{socket(), static_cast<short>(outgoing_.empty() ? POLLIN : POLLOUT)};
  poll(&watch, 1, most_milliseconds);
}

bool Conversation::other_side_has_hung_up() const {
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
