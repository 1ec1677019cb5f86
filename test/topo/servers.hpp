// The synthetic servers of servers.py.
#pragma once

#include <string>

#include "topo/pci_tree.hpp"

namespace weft::test {

struct Server {
  // "nvswitch", "pcie" or "cube_mesh".
  explicit Server(const std::string& name) : file{SERVERS_FOLDER "/" + name + ".xml"} {}

  std::string file;
  topo::Machine machine = topo::Machine::from_xml(file);
  topo::Devices devices = topo::devices_in(machine);
};

}  // namespace weft::test
