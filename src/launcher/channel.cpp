#include "launcher/channel.hpp"

#include <fcntl.h>
#include <pty.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "base/cpu.hpp"
#include "base/error.hpp"

namespace weft::launcher {
namespace {

std::optional<Channel> make_terminal_like(int destination) {
  termios modes{};
  winsize size{};
  if (tcgetattr(destination, &modes) != 0 || ioctl(destination, TIOCGWINSZ, &size) != 0) {
    return std::nullopt;
  }
  // The real terminal turns line feeds into CRLF, and must be the only one to.
  modes.c_oflag &= ~static_cast<tcflag_t>(OPOST);
  int reader = -1;
  int writer = -1;
  if (openpty(&reader, &writer, nullptr, &modes, &size) != 0) {
    return std::nullopt;
  }
  fcntl(reader, F_SETFD, FD_CLOEXEC);
  fcntl(writer, F_SETFD, FD_CLOEXEC);
  return Channel{base::Descriptor{reader}, base::Descriptor{writer}};
}

}  // namespace

Channel make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    base::fail_with_errno("make a pipe");
  }
  return {base::Descriptor{ends[0]}, base::Descriptor{ends[1]}};
}

std::string read_to_end(Channel pipe) {
  pipe.writer = {};
  std::string text;
  for (char letter = 0; read(pipe.reader.number(), &letter, 1) > 0;) {
    text += letter;
  }
  return text;
}

Channel make_channel_like(int destination) {
  std::optional<Channel> terminal = make_terminal_like(destination);
  Channel channel = terminal ? std::move(*terminal) : make_pipe();
  fcntl(channel.reader.number(), F_SETFL, O_NONBLOCK);
  return channel;
}

base::Pause waiting_on(const base::Conversation& line, int seconds) {
  return [&line, seconds, limit = base::now() + seconds * base::second] {
    constexpr int milliseconds_per_sleep = 10;
    if (base::now() > limit) {
      base::fail(MPI_ERR_OTHER, "mpirun has waited {} s for a message in vain", seconds);
    }
    line.sleep(milliseconds_per_sleep);
  };
}

}  // namespace weft::launcher
