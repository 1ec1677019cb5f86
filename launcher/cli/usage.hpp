// Parses the words of command lines and host files, and reports usage errors.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/os/programs.hpp"

namespace weft::launcher {

using base::find_on_path;
using base::pointers_to;
using base::split;

// The most ranks in a job. Every count that mpirun reads stays within it.
inline constexpr int most_ranks = 1'000'000;

// Exit codes for mpirun's own failures, as shells and `timeout` use them.
inline constexpr int exit_failure = 1;
inline constexpr int exit_bad_usage = 2;
inline constexpr int exit_timed_out = 124;
inline constexpr int exit_cannot_execute = 126;
inline constexpr int exit_not_found = 127;
inline constexpr int exit_by_signal = 128;

// The exit code that goes with an error.
int exit_code_of(const base::Error& error);

template <class... Arguments>
[[noreturn]] void throw_usage_error(fmt::format_string<Arguments...> cause,
                                    Arguments&&... arguments) {
  base::fail(MPI_ERR_ARG, cause, std::forward<Arguments>(arguments)...);
}

// A whole number from `least` to `most`. `what` names it in the error.
int parse_number(std::string_view text, std::string_view what, int least = 1,
                 int most = most_ranks);

}  // namespace weft::launcher
