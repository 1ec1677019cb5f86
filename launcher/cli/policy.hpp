// What --map-by, --bind-to and their relatives ask for.
#pragma once

#include <optional>
#include <string_view>

#include "topo/machine.hpp"

namespace weft::launcher {

struct Policy {
  // Consecutive ranks go to different parts at this level, where the machine stands for hosts.
  // With `ranks_per_part`, each part takes that many consecutive ranks instead.
  std::optional<topo::Level> map_by;
  std::optional<int> ranks_per_part;
  std::optional<int> ranks_per_host;

  // Without these two a rank gets an even share of the cores. Binding to the machine is no binding.
  std::optional<int> cores_per_rank;
  std::optional<topo::Level> bind_to;

  bool threads_are_cores = false;
  bool gpu_bind = false;
};

// "socket", "node:PE=4", "ppr:2:numa"
void parse_map_by(std::string_view text, Policy& policy);

// "none", "core", "socket"
void parse_bind_to(std::string_view text, Policy& policy);

}  // namespace weft::launcher
