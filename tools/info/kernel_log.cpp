#include "tools/info/kernel_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>

#include "base/bytes.hpp"
#include "base/os/descriptor.hpp"

namespace weft::info {
namespace {

// More than the largest log that a kernel can be built with.
constexpr std::size_t longest_log = 64 * base::mebibyte;

std::optional<Xid> xid_after_mark(std::string_view text) {
  constexpr std::string_view bus = "PCI:";
  constexpr std::string_view before_code = "): ";
  if (text.starts_with(bus)) {
    text.remove_prefix(bus.size());
  }
  const std::size_t length = text.find_first_not_of("0123456789abcdefABCDEF:.");
  if (length == std::string_view::npos || !text.substr(length).starts_with(before_code)) {
    return std::nullopt;
  }
  Xid xid{.device = std::string{text.substr(0, length)}};
  text.remove_prefix(length + before_code.size());
  const bool has_code = std::from_chars(text.begin(), text.end(), xid.code).ec == std::errc{};
  return has_code ? std::optional{xid} : std::nullopt;
}

}  // namespace

std::optional<std::string> read_kernel_log(const std::string& root) {
  const std::string file = root + "/dev/kmsg";
  const base::Descriptor input{open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (!input.is_open()) {
    return std::nullopt;
  }
  std::string log;
  std::array<char, 8 * base::kibibyte> record{};
  while (log.size() < longest_log) {
    const ssize_t count = read(input.number(), record.data(), record.size());
    if (count > 0) {
      log.append(record.data(), count);
    } else if (count == 0 || errno == EAGAIN) {
      break;
    } else if (errno != EPIPE && errno != EINTR) {  // EPIPE says that a record was overwritten.
      return std::nullopt;
    }
  }
  return log;
}

bool Xid::is_programs_fault() const {
  constexpr unsigned engine_exception = 13;
  constexpr unsigned page_fault = 31;
  constexpr unsigned stopped_processing = 43;
  constexpr unsigned clean_up = 45;
  return code == engine_exception || code == page_fault || code == stopped_processing ||
         code == clean_up;
}

std::vector<Xid> xids_in(std::string_view log) {
  constexpr std::string_view mark = "NVRM: Xid (";
  std::vector<Xid> xids;
  for (std::size_t start = log.find(mark); start != std::string_view::npos;
       start = log.find(mark, start + 1)) {
    if (const std::optional<Xid> xid = xid_after_mark(log.substr(start + mark.size()))) {
      xids.push_back(*xid);
    }
  }
  return xids;
}

}  // namespace weft::info
