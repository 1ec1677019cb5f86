#include "base/log.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

namespace weft::base {

void print_line(std::string_view text) {
  // It allocates nothing, since the line may say that memory has run out.
  const auto part = [](std::string_view chunk) {
    return iovec{.iov_base = const_cast<char*>(chunk.data()), .iov_len = chunk.size()};
  };
  const std::array parts{part("weft: "), part(text), part("\n")};
  while (writev(STDERR_FILENO, parts.data(), parts.size()) < 0 && errno == EINTR) {
  }
}

void end_process(std::string_view cause) {
  print_line(cause);
  _exit(EXIT_FAILURE);
}

void wait_for_launcher_abort() {
  constexpr unsigned seconds = 2;
  sleep(seconds);
}

}  // namespace weft::base
