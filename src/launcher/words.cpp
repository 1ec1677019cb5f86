#include "launcher/words.hpp"

#include <algorithm>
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

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  std::size_t start = text.find_first_not_of(separators);
  while (start != std::string_view::npos) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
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

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) {
    pointers.push_back(const_cast<char*>(word.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace weft::launcher
