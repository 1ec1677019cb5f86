// Whole messages over a stream socket, for processes that share no transport yet.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <utility>

#include "base/bytes.hpp"
#include "base/os/descriptor.hpp"
#include "base/serializer.hpp"

namespace weft::base {

// Called over and over by a function that has to wait. It may throw, which ends the wait.
using WaitCallback = std::function<void()>;

// It never blocks, whatever the socket's mode, and reads no byte past the message that is asked
// for. Calls throw MPI_ERR_PROC_ABORTED once the other side has hung up.
class MessageSocket {
 public:
  static constexpr std::size_t longest_message = 1024 * mebibyte;

  explicit MessageSocket(Descriptor socket) : socket_{std::move(socket)} {}

  int socket() const { return socket_.number(); }

  // What the socket cannot take at once leaves during later calls.
  void post(Bytes message);
  bool try_flush();

  // The next message, if all of it has come. Throws if it is longer than `limit`.
  std::optional<Packed> try_receive(std::size_t limit = longest_message);

  // Both wait: until the message has left, and until one has come.
  void send(Bytes message, const WaitCallback& on_wait);
  Packed receive(const WaitCallback& on_wait, std::size_t limit = longest_message);

  // Sleeps until the socket is ready for what there is to do, but for no longer than given.
  void sleep(int most_milliseconds) const;

  bool peer_has_closed() const;

 private:
  bool receive_up_to(std::size_t size);

  Descriptor socket_;
  Packed outgoing_;
  std::size_t sent_ = 0;
  Packed incoming_;
};

// The two ends of a stream, which close on exec.
std::pair<Descriptor, Descriptor> make_socket_pair();

}  // namespace weft::base
