#include "base/config/tuning_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/bytes.hpp"
#include "base/cpu.hpp"
#include "base/error.hpp"
#include "base/os/descriptor.hpp"
#include "base/os/programs.hpp"
#include "base/plain_text.hpp"
#include "base/text.hpp"

namespace weft::base {
namespace {

constexpr std::string_view tuning_format = "1";
constexpr std::size_t longest_tuning_file = 64 * kibibyte;

std::string_view without_quotes(std::string_view text) {
  const bool is_quoted = text.size() >= 2 && text.front() == text.back() &&
                         (text.front() == '"' || text.front() == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

// Enough text to recognise, so that a file of another kind does not fill the screen.
std::string_view excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  return text.substr(0, longest);
}

class ThresholdParser {
 public:
  explicit ThresholdParser(std::string_view path) : path_{path} {}

  Thresholds parse(std::string_view text) && {
    while (!text.empty()) {
      const std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      ++line_number_;
      if (line.find('\0') != std::string_view::npos) {
        throw_invalid("this is not text in ASCII or UTF-8");
      }
      if (const std::string_view entry = trim(line.substr(0, line.find('#'))); !entry.empty()) {
        take_entry(entry);
      }
    }
    return std::move(thresholds_);
  }

 private:
  // NAME = VALUE, as a shell, YAML or a table would have it too.
  void take_entry(std::string_view entry) {
    if (entry.starts_with("export ")) {
      entry = trim(entry.substr(entry.find(' ')));
    }
    const std::string_view name = entry.substr(0, entry.find_first_of("=: \t"));
    std::string_view value = trim(entry.substr(name.size()));
    if (value.starts_with('=') || value.starts_with(':')) {
      value = trim(value.substr(1));
    }
    if (lower_case(name) == "format") {
      take_format(without_quotes(value));
    } else {
      take_threshold(setting_named(name), without_quotes(value));
    }
  }

  void take_format(std::string_view version) {
    if (version != tuning_format) {
      throw_invalid(base::format("the format is {:?}, but this Weft reads format {}",
                                 excerpt(version), tuning_format));
    }
    has_format_ = true;
  }

  void take_threshold(std::string_view name, std::string_view value) {
    if (!has_format_) {
      throw_invalid(
          base::format(R"("format = {}" must come before the first setting)", tuning_format));
    }
    const std::optional<std::size_t> bytes = parse_bytes(value);
    if (!bytes) {
      throw_invalid(base::format("{} is {:?}, but must be a size such as 512, 64K or 2M", name,
                                 excerpt(value)));
    }
    const auto [earlier, is_new] = thresholds_.emplace(name, *bytes);
    if (earlier->second != *bytes) {
      throw_invalid(base::format("{} has another value on an earlier line", name));
    }
  }

  std::string_view setting_named(std::string_view typed) const {
    std::string choices;
    for (const std::string_view name : tunable_settings) {
      if (lower_case(name) == lower_case(typed)) {
        return name;
      }
      choices += base::format("{}{}", choices.empty() ? "" : ", ", name);
    }
    throw_invalid(base::format("{:?} is none of {}", excerpt(typed), choices));
  }

  [[noreturn]] void throw_invalid(std::string_view cause) const {
    fail(MPI_ERR_ARG,
         "the tuning file {:?}, line {}: {}; mend it, or write it anew with weft-bench --tune",
         path_, line_number_, cause);
  }

  std::string_view path_;
  std::size_t line_number_ = 0;
  bool has_format_ = false;
  Thresholds thresholds_;
};

[[noreturn]] void throw_invalid_tuning_file(const std::string& path, std::string_view cause) {
  fail(MPI_ERR_ARG, "cannot read the tuning file {:?}: {}; WEFT_TUNING_FILE=none does without one",
       path, cause);
}

std::string text_of_tuning_file(const Descriptor& file, const std::string& path) {
  std::string text(longest_tuning_file + 1, '\0');
  for (std::size_t length = 0; length < text.size();) {
    const ssize_t got = ::read(file.number(), text.data() + length, text.size() - length);
    if (got == 0) {
      text.resize(length);
      return text;
    }
    if (got < 0 && errno != EINTR) {
      throw_invalid_tuning_file(path, std::generic_category().message(errno));
    }
    length += std::max<ssize_t>(got, 0);
  }
  throw_invalid_tuning_file(path, base::format("it is longer than {} bytes", longest_tuning_file));
}

void write_new_file(const std::string& path, std::string_view text) {
  const std::string action = base::format("write {:?}", path);
  const Descriptor file = Descriptor::checked(
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), action);
  while (!text.empty()) {
    const ssize_t written = ::write(file.number(), text.data(), text.size());
    if (written < 0 && errno != EINTR) {
      fail_with_errno(action);
    }
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
  if (fsync(file.number()) != 0) {
    fail_with_errno(action);
  }
}

}  // namespace

TuningFile TuningFile::of(const char* const* environment) {
  const std::string_view name = variable_in(environment, "WEFT_TUNING_FILE");
  const std::string word = lower_case(trim(name));
  if (word == "none") {
    return {};
  }
  if (!word.empty() && word != "auto") {
    return {.path = std::string{name}, .was_named = true};
  }
  if (const std::string_view folder = variable_in(environment, "XDG_CONFIG_HOME");
      folder.starts_with('/')) {
    return {.path = base::format("{}/weft/tuning", folder)};
  }
  const std::string_view home = variable_in(environment, "HOME");
  return {.path = home.starts_with('/') ? base::format("{}/.config/weft/tuning", home) : ""};
}

Thresholds TuningFile::read() const {
  // A home folder that this process may not enter, as under sudo or in a container, has no file.
  struct stat facts {};
  if (path.empty() || (!was_named && stat(path.c_str(), &facts) != 0)) {
    return {};
  }
  // Opening a pipe must not wait for its other end.
  const Descriptor file{open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  if (!file.is_open()) {
    throw_invalid_tuning_file(path, std::generic_category().message(errno));
  }
  return parse_thresholds(text_of_tuning_file(file, path), path);
}

void TuningFile::write(const Thresholds& thresholds, std::string_view remark) const {
  std::string text;
  for (const std::string_view line : split(remark, "\r\n")) {
    text += base::format("# {}\n", line);
  }
  text += base::format("format = {}\n", tuning_format);
  for (const auto& [name, bytes] : thresholds) {
    text += base::format("{} = {}\n", name, size_as_typed(bytes));
  }

  // A link stays a link, and a device such as /dev/null stays a device.
  const std::filesystem::path target =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  if (std::filesystem::exists(target) && !std::filesystem::is_regular_file(target)) {
    fail(MPI_ERR_ARG, "cannot write {:?}: it is not a plain file", path);
  }
  std::filesystem::create_directories(target.parent_path());
  const std::string draft = base::format("{}.{}.{}", target.string(), getpid(), now());
  try {
    write_new_file(draft, text);
    std::filesystem::rename(draft, target);
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

Thresholds parse_thresholds(std::string_view text, std::string_view path) {
  return ThresholdParser{path}.parse(plain_text(text));
}

std::string size_as_typed(std::size_t bytes) {
  if (bytes != 0 && bytes % mebibyte == 0) {
    return base::format("{}M", bytes / mebibyte);
  }
  const bool is_whole = bytes != 0 && bytes % kibibyte == 0;
  return is_whole ? base::format("{}K", bytes / kibibyte) : std::to_string(bytes);
}

}  // namespace weft::base
