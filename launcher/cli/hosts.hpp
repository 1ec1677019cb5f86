// Host lists and host files, in Open MPI's, MPICH's and Slurm's notations.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::launcher {

struct Host {
  std::string name;
  std::optional<int> slots;  // A name that is repeated has a slot for each mention.

  bool operator==(const Host&) const = default;
};

// Each name appears once, in the order of its first mention.
using Hosts = std::vector<Host>;

// "a,b:4,gpu[01-08]:2"
Hosts parse_host_list(std::string_view text);

// Lines such as "a", "a:4" and "a slots=4". Errors name `file_name` and the line.
Hosts parse_host_file(std::string_view text, std::string_view file_name);
Hosts read_host_file(const std::string& path);

// SLURM_JOB_NODELIST and SLURM_TASKS_PER_NODE, such as "n[1-3]" and "4(x2),2".
Hosts parse_slurm_hosts(std::string_view node_list, std::string_view tasks_per_node);

std::string this_host_name();

// Goes by names and by this machine's own addresses, and asks no name server.
bool is_this_host(std::string_view name);

}  // namespace weft::launcher
