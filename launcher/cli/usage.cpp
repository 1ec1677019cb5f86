#include "launcher/cli/usage.hpp"

#include <optional>

namespace weft::launcher {

int exit_code_of(const base::Error& error) {
  switch (error.code()) {
    case MPI_ERR_ARG:
      return exit_bad_usage;
    case MPI_ERR_ACCESS:
      return exit_cannot_execute;
    case MPI_ERR_NO_SUCH_FILE:
      return exit_not_found;
    default:
      return exit_failure;
  }
}

int parse_number(std::string_view text, std::string_view what, int least, int most) {
  const std::optional<int> number = base::parse_integer<int>(base::trim(text));
  if (!number || *number < least || *number > most) {
    throw_usage_error("{} is {:?}, but must be a whole number from {} to {}", what, text, least,
                      most);
  }
  return *number;
}

}  // namespace weft::launcher
