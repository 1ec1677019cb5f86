// Reads what Weft prints for the user.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <string>

#include "support/catch.hpp"

namespace weft::test {

// The start of what this process writes to standard error during `action`.
inline std::string printed_during(const std::function<void()>& action) {
  const int original = dup(STDERR_FILENO);
  const int capture = memfd_create("notices", 0);
  dup2(capture, STDERR_FILENO);
  action();
  dup2(original, STDERR_FILENO);
  std::array<char, 1024> text{};
  const ssize_t length = pread(capture, text.data(), text.size() - 1, 0);
  close(original);
  close(capture);
  REQUIRE(length >= 0);
  return text.data();
}

}  // namespace weft::test
