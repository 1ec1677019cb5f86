// What a spawned process is told by its parent, and what it keeps of its parent's environment.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace weft::boot {

// All empty in a process that was not spawned.
struct ParentInfo {
  std::string parent_port;
  std::string root_job;       // The first job's name; the other jobs descend from that one.
  std::string first_handler;  // The value of the key mpi_initial_errhandler.
  std::optional<int> app_number;

  static ParentInfo from_environment();
};

// The entries of `environment` that do not describe this process's own place in its own job.
std::vector<std::string> variables_for_children(const char* const* environment);

}  // namespace weft::boot
