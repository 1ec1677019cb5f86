#include "launcher/iof/pipe.hpp"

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

std::optional<Pipe> make_terminal_like(int destination) {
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
  return Pipe{base::Descriptor{reader}, base::Descriptor{writer}};
}

}  // namespace

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    base::fail_with_errno("make a pipe");
  }
  return {base::Descriptor{ends[0]}, base::Descriptor{ends[1]}};
}

std::string read_to_end(Pipe pipe) {
  pipe.writer = {};
  std::string text;
  for (char letter = 0; read(pipe.reader.number(), &letter, 1) > 0;) {
    text += letter;
  }
  return text;
}

Pipe make_pipe_like(int destination) {
  std::optional<Pipe> terminal = make_terminal_like(destination);
  Pipe pipe = terminal ? std::move(*terminal) : make_pipe();
  fcntl(pipe.reader.number(), F_SETFL, O_NONBLOCK);
  return pipe;
}

base::WaitCallback waiting_on(const base::MessageSocket& connection, int seconds) {
  return [&connection, seconds, limit = base::now() + seconds * base::second] {
    constexpr int milliseconds_per_sleep = 10;
    if (base::now() > limit) {
      base::fail(MPI_ERR_OTHER, "mpirun has waited {} s for a message in vain", seconds);
    }
    connection.sleep(milliseconds_per_sleep);
  };
}

}  // namespace weft::launcher
