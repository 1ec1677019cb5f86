#include "base/log.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace weft::base {

void print_line(std::string_view text) {
  const std::string line = base::format("weft: {}\n", text);
  while (write(STDERR_FILENO, line.data(), line.size()) < 0 && errno == EINTR) {
  }
}

void end_process(std::string_view cause) {
  print_line(cause);
  _exit(EXIT_FAILURE);
}

void let_launcher_speak_first() {
  constexpr unsigned seconds = 2;
  sleep(seconds);
}

}  // namespace weft::base
