#include "diag/profile/trace_text.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"

namespace weft::profile {
namespace {

// The format counts in microseconds.
std::string trace_time(base::Nanoseconds time) {
  return base::format("{}.{:03}", time / base::microsecond, time % base::microsecond);
}

// The length of the well-formed sequence of two bytes or more that `text` starts with, or 0.
std::size_t utf8_sequence_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead >= 0xf8 || text.size() < length) {
    return 0;
  }
  char32_t code = lead & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (next & 0x3f);
  }
  const char32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0x80;
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < least || code > 0x10ffff || is_surrogate ? 0 : length;
}

std::string arguments_of(const Event& event) {
  std::string text = base::format(R"("bytes":{})", event.bytes);
  if (event.communicator != nullptr) {
    text += base::format(R"(,"communicator":{})", json_string(*event.communicator));
  }
  if (event.peer >= 0) {
    text += base::format(R"(,"peer":{})", event.peer);
  }
  if (event.tag >= 0) {
    text += base::format(R"(,"tag":{})", event.tag);
  }
  if (event.repeats != 1) {
    text += base::format(R"(,"calls":{})", event.repeats);
  }
  return text;
}

// Perfetto takes process 0 and thread 0 for Linux's idle task.
int process_number(int rank) {
  return rank + 1;
}

std::string property(int rank, std::string_view name, std::string_view arguments) {
  return base::format(",\n{{\"ph\":\"M\",\"pid\":{},\"name\":\"{}\",\"args\":{{{}}}}}",
                      process_number(rank), name, arguments);
}

}  // namespace

base::Nanoseconds ClockMap::to_common(base::Nanoseconds own) const {
  const base::Nanoseconds span = last.own - first.own;
  const base::Nanoseconds drift = last.common - first.common - span;
  const base::Nanoseconds since = own - first.own;
  const double share = span <= 0 ? 0 : static_cast<double>(since) / static_cast<double>(span);
  const base::Nanoseconds correction =
      std::llround(std::clamp(share, 0.0, 1.0) * static_cast<double>(drift));
  return std::max<base::Nanoseconds>(first.common + since + correction, 0);
}

TraceText::TraceText(int rank, std::string_view host, Recording recording, const ClockMap& clock)
    : rank_{rank}, recording_{std::move(recording)}, clock_{clock} {
  std::string title = base::format("rank {} on {}", rank, host);
  if (recording_.dropped != 0) {
    title += base::format(" (its last {} calls are left out)", recording_.dropped);
  }
  heading_ = property(rank, "process_name", R"("name":)" + json_string(title)) +
             property(rank, "process_sort_index", base::format(R"("sort_index":{})", rank));
}

std::string TraceText::next_chunk(std::size_t bytes) {
  std::string chunk = std::exchange(heading_, {});
  while (chunk.size() < bytes && !recording_.events.empty()) {
    chunk += text_of(recording_.events.front());
    recording_.events.pop_front();
  }
  return chunk;
}

std::string TraceText::text_of(const Event& event) const {
  const base::Nanoseconds start = clock_.to_common(event.start);
  const base::Nanoseconds end = std::max(clock_.to_common(event.end), start);
  return base::format(
      ",\n"
      R"({{"ph":"X","pid":{},"tid":{},"name":"{}","ts":{},"dur":{},"args":{{{}}}}})",
      process_number(rank_), event.thread + 1, name_of(event.call), trace_time(start),
      trace_time(end - start), arguments_of(event));
}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text.front());
    const std::size_t length = byte < 0x80 ? 1 : utf8_sequence_length(text);
    if (length == 0) {
      quoted += "\\ufffd";
    } else if (byte == '"' || byte == '\\') {
      quoted += {'\\', text.front()};
    } else if (byte < 0x20) {
      quoted += base::format("\\u{:04x}", byte);
    } else {
      quoted += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return quoted + '"';
}

}  // namespace weft::profile
