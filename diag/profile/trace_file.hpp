// The file that one rank writes for the whole job.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/os/descriptor.hpp"

namespace weft::profile {

// It is whole JSON between calls, and can grow again, as it does when a session starts MPI anew.
class TraceFile {
 public:
  // Throws if it cannot be written.
  explicit TraceFile(std::string path);

  const std::string& path() const { return path_; }

  // Adds a chunk of a TraceText. If that fails, it throws and leaves the file as it was.
  void append(std::string_view events);

 private:
  void write_at(off_t offset, std::string_view text);

  std::string path_;
  base::Descriptor file_;
  off_t end_of_events_ = 0;
};

}  // namespace weft::profile
