// What a rank asks of a launcher in MPI_Comm_spawn, and how mpirun and the library talk about it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/serializer.hpp"

namespace weft::base {

// The name of the socket on which mpirun takes its ranks' requests.
inline constexpr const char* spawn_server_variable = "MPIRUN_SERVER";

// `mpirun OPTION` runs the one job that it is asked for on this descriptor.
inline constexpr std::string_view serve_parent_option = "--serve-parent";
inline constexpr int parent_descriptor = 3;

// What a parent tells its children. A job that a user starts must not inherit any of these.
inline constexpr std::string_view parent_info_prefix = "MPIRUN_SPAWN_";
inline constexpr const char* parent_port_variable = "MPIRUN_SPAWN_PORT";
inline constexpr const char* root_job_variable = "MPIRUN_SPAWN_ROOT_JOB";
inline constexpr const char* stated_app_number_variable = "MPIRUN_SPAWN_APPNUM";
inline constexpr const char* first_handler_variable = "MPIRUN_SPAWN_ERRHANDLER";

// Variables are of the form NAME=value, and paths are absolute.
struct SpawnRequest {
  struct Program {
    std::vector<std::string> command;
    int processes = 0;
    std::string directory;
    std::string hosts;  // As for mpirun's --host.
    std::string host_file;
    std::vector<std::string> variables;  // These overrule the request's.

    bool names_hosts() const { return !hosts.empty() || !host_file.empty(); }

    static auto fields(auto& self) {
      return std::tie(self.command, self.processes, self.directory, self.hosts, self.host_file,
                      self.variables);
    }
  };

  std::vector<Program> programs;
  std::vector<std::string> variables;

  bool names_hosts() const;

  Packed pack() const;
  static SpawnRequest unpack(Bytes packed);
};

struct SpawnAnswer {
  // An mpirun that serves one host cannot start a job that needs others.
  enum class Kind { started, refused, needs_other_hosts };

  Kind kind = Kind::started;
  std::string text;  // Why it was refused; or the hosts to use, unless the request names some.

  Packed pack() const;
  static SpawnAnswer unpack(Bytes packed);
};

}  // namespace weft::base
