// Lines for the user, on standard error.
#pragma once

#include <string_view>
#include <utility>

#include "base/text.hpp"

namespace weft::base {

// Writes "weft: <text>" in one system call, so that the lines of different ranks never mix.
void print_line(std::string_view text);

// For an error that no caller can be told of. The launcher then ends the rest of the job.
[[noreturn]] void end_process(std::string_view cause);

// Call it on finding that a peer has died. The launcher then has time to name the failed rank and
// end this rank, before the failure spreads and buries its cause.
void wait_for_launcher_abort();

template <class... Arguments>
void notice(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  print_line(base::format(pattern, std::forward<Arguments>(arguments)...));
}

}  // namespace weft::base
