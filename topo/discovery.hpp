// Finds this node's devices. That is slow, so it is done only where it matters, and once a node.
#pragma once

#include <string>

#include "base/config/settings.hpp"
#include "topo/devices.hpp"

namespace weft::topo {

class Discovery {
 public:
  // In this variable mpirun gives its ranks the report() of its own discovery.
  static constexpr const char* report_variable = "MPIRUN_DEVICES";

  // Takes microseconds. Tests put /dev and /sys folders of their own under `root`.
  explicit Discovery(const base::Settings& settings, const std::string& root = "");

  // With no GPU, or with one GPU and one NUMA node, no place is better than another.
  bool matters() const { return matters_; }

  // Throws for a bad WEFT_TOPOLOGY_FILE. Any other failure gives no devices.
  Devices run() const;

  std::string report(const Devices& devices) const;

 private:
  Devices discover() const;

  std::string file_;
  std::string visibility_key_;  // Processes with the same one would find the same devices.
  bool matters_ = false;
};

}  // namespace weft::topo
