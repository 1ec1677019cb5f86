#include "launcher/words.hpp"

#include <charconv>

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
  const std::string_view digits = base::trim(text);
  const char* const end = digits.data() + digits.size();
  int number = 0;
  const auto [stop, problem] = std::from_chars(digits.data(), end, number);
  if (problem != std::errc{} || stop != end || number < least || number > most) {
    refuse("{} is {:?}, but must be a whole number from {} to {}", what, text, least, most);
  }
  return number;
}

}  // namespace weft::launcher
