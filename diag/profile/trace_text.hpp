// A rank's recording in the JSON trace event format, which Perfetto opens.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/cpu.hpp"
#include "diag/profile/timeline.hpp"

namespace weft::profile {

// At `own` on this rank's clock, the trace's clock showed `common`.
struct ClockReading {
  base::Nanoseconds own = 0;
  base::Nanoseconds common = 0;
};

// Two readings, so that a clock which runs fast or slow is followed too.
struct ClockMap {
  base::Nanoseconds to_common(base::Nanoseconds own) const;

  ClockReading first;
  ClockReading last;
};

// Gives the text a chunk at a time, since it is several times the size of the recording. Every
// event in it starts with a comma.
class TraceText {
 public:
  TraceText(int rank, std::string_view host, Recording recording, const ClockMap& clock);

  // About `bytes` of it; nothing at the end.
  std::string next_chunk(std::size_t bytes);

 private:
  std::string text_of(const Event& event) const;

  int rank_;
  Recording recording_;
  ClockMap clock_;
  std::string heading_;
};

// With its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

}  // namespace weft::profile
