#include "topo/system_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "base/bytes.hpp"
#include "base/os/descriptor.hpp"
#include "base/text.hpp"

namespace weft::topo {
namespace {

constexpr std::size_t longest_system_file = base::mebibyte;

}  // namespace

std::optional<std::string> read_file(const std::filesystem::path& file) {
  const base::Descriptor input{open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  std::string text;
  std::array<char, 4096> chunk{};
  while (text.size() < longest_system_file) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(input.number(), chunk.data(), chunk.size()));
    if (count < 0) {
      return std::nullopt;
    }
    if (count == 0) {
      break;
    }
    text.append(chunk.data(), count);
  }
  return text;
}

std::optional<std::string> read_value(const std::filesystem::path& file) {
  const std::optional<std::string> text = read_file(file);
  return text ? std::optional<std::string>{base::trim(*text)} : std::nullopt;
}

std::optional<std::string> read_labelled(const std::filesystem::path& file,
                                         std::string_view label) {
  const std::string text = read_file(file).value_or("");
  const std::size_t start = text.find(label);
  if (start == std::string::npos) {
    return std::nullopt;
  }
  const auto words = base::split(std::string_view{text}.substr(start + label.size()), " \t\n");
  return words.empty() ? std::nullopt : std::optional<std::string>{words.front()};
}

std::optional<std::vector<std::string>> names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry{folder, error}, end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) {
    return std::nullopt;
  }
  std::ranges::sort(names);
  return names;
}

bool is_present(const std::filesystem::path& path) {
  return access(path.c_str(), F_OK) == 0;
}

}  // namespace weft::topo
