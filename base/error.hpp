// The one exception that Weft throws: an MPI error class and a sentence that names the cause.
#pragma once

#include <mpi.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.hpp"

namespace weft::base {

class Error : public std::runtime_error {
 public:
  Error(int code, const std::string& cause) : std::runtime_error{cause}, code_{code} {}

  // An MPI_ERR_* class, or a code that a user's callback returned.
  int code() const { return code_; }

 private:
  int code_;
};

// The cause leaves out the rank and the MPI call, which the error handler puts in front.
template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fail(int code, fmt::format_string<Arguments...> cause,
                                                 Arguments&&... arguments) {
  throw Error{code, base::format(cause, std::forward<Arguments>(arguments)...)};
}

// Throws "cannot <action>: <what errno says>".
[[noreturn]] void fail_with_errno(std::string_view action);

// The exception that is being handled, as an Error.
Error current_error();

}  // namespace weft::base
