#include "launcher/iof/input_relay.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/thread.hpp"

namespace weft::launcher {
namespace {

// PRTE_IOF_BASE_MSG_MAX.
constexpr std::size_t longest_input_packet = 4096;

void copy_input_to(const base::Descriptor& socket) {
  std::array<char, longest_input_packet> packet{};
  for (;;) {
    const ssize_t bytes = read(STDIN_FILENO, packet.data(), packet.size());
    if (bytes < 0 && errno == EAGAIN) {
      // Whoever shares the input may have made it nonblocking.
      pollfd input{STDIN_FILENO, POLLIN};
      poll(&input, 1, -1);
      continue;
    }
    // nohup leaves an input that is open only for writing.
    if (bytes < 0 && errno != EBADF) {
      base::notice("cannot read standard input: {}", std::strerror(errno));
    }
    if (bytes <= 0 || send(socket.number(), packet.data(), bytes, MSG_NOSIGNAL) < 0) {
      return;
    }
  }
}

}  // namespace

InputRelay::InputRelay() {
  if (isatty(STDIN_FILENO) != 0) {
    return;
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    base::fail_with_errno("make a socket for standard input");
  }
  reader_ = base::Descriptor{ends[0]};
  writer_ = base::Descriptor{ends[1]};
}

int InputRelay::child_input() const {
  return reader_.is_open() ? reader_.number() : STDIN_FILENO;
}

void InputRelay::start() && {
  reader_ = {};
  if (writer_.is_open()) {
    // Detached, since it may be blocked in a read when the job ends.
    const auto socket = std::make_shared<base::Descriptor>(std::move(writer_));
    base::start_thread_without_signals("weft-input", [socket] { copy_input_to(*socket); }).detach();
  }
}

}  // namespace weft::launcher
