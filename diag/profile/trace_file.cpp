#include "diag/profile/trace_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/error.hpp"

namespace weft::profile {
namespace {

// It ends with an event, so that all the others can start with a comma.
constexpr std::string_view trace_opening =
    R"({"displayTimeUnit":"ns","traceEvents":[)"
    "\n"
    R"({"ph":"M","pid":1,"name":"process_sort_index","args":{"sort_index":0}})";
constexpr std::string_view trace_closing = "\n]}\n";

std::string writing_of(const std::string& path) {
  return base::format("write the trace to {:?}", path);
}

}  // namespace

// O_NONBLOCK refuses a pipe that nobody reads, which would hang the job.
TraceFile::TraceFile(std::string path) : path_{std::move(path)} {
  const std::string action = writing_of(path_);
  file_ = base::Descriptor::checked(
      open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0666), action);
  append(trace_opening);
}

void TraceFile::append(std::string_view events) {
  const off_t end = end_of_events_ + std::ssize(events);
  try {
    write_at(end_of_events_, events);
    write_at(end, trace_closing);
  } catch (...) {
    if (ftruncate(file_.number(), end_of_events_) == 0) {
      write_at(end_of_events_, trace_closing);
    }
    throw;
  }
  end_of_events_ = end;
}

void TraceFile::write_at(off_t offset, std::string_view text) {
  const std::string action = writing_of(path_);
  while (!text.empty()) {
    const ssize_t written = pwrite(file_.number(), text.data(), text.size(), offset);
    if (written >= 0) {
      text.remove_prefix(written);
      offset += written;
    } else if (errno != EINTR) {
      base::fail_with_errno(action);
    }
  }
}

}  // namespace weft::profile
