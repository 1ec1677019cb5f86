// This node's CPUs, caches and memories, as hwloc sees them.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct hwloc_obj;
struct hwloc_topology;

namespace weft::topo {

// The kinds of part that a machine has, from the largest to the smallest on most machines.
enum class Level { machine, package, numa_node, l3_cache, l2_cache, l1_cache, core, thread };

inline constexpr std::array levels{Level::machine,  Level::package,  Level::numa_node,
                                   Level::l3_cache, Level::l2_cache, Level::l1_cache,
                                   Level::core,     Level::thread};

// hwloc's name for a level, such as "NUMANode". MPI's resource types are "hwloc://" and this.
std::string_view name_of(Level level);

// The reverse, in any case, with or without "hwloc://". Usual synonyms such as "socket" count.
std::optional<Level> level_named(std::string_view name);

// Hardware threads by the numbers that Linux gives them, in ascending order.
using Processors = std::vector<unsigned>;

Processors common_to(const Processors& some, const Processors& others);

// As Linux writes such a list: "0-3,8".
std::string to_text(const Processors& processors);

// Finding the PCI devices takes many times as long as finding the rest.
enum class Pci { skip, include };

// Loading takes milliseconds, so make one only when it is needed.
class Machine {
 public:
  // This host, as an hwloc XML file describes it if one is named. Throws for a bad file.
  static Machine discover(const std::string& file = "", Pci pci = Pci::skip);

  // A synthetic machine from such a file, with its PCI devices.
  static Machine from_xml(const std::string& file);

  // A synthetic machine in hwloc's notation, such as "package:2 core:4 pu:2".
  static Machine synthetic(const std::string& description);

  // The CPUs that the calling process may run on; all of them on a synthetic machine.
  Processors allowed() const;

  // Divides `processors` by the parts at `level`, in the machine's order, leaving out empty parts.
  std::vector<Processors> divide(const Processors& processors, Level level) const;

  // The part at `level` that holds all of `processors`, if one does, by a number on which all
  // processes of the node agree. `part_holding(allowed(), level)` says where the caller is
  // confined.
  std::optional<int> part_holding(const Processors& processors, Level level) const;

  // All of the machine's CPUs, be they allowed or not.
  Processors processors() const;

  // The CPUs near a PCI device or any other of hwloc's objects.
  Processors processors_near(hwloc_obj* object) const;

  // Confines every thread of the calling process, and says whether Linux agreed.
  bool bind_process(const Processors& processors) const;

  // For libraries that would otherwise discover the machine again.
  hwloc_topology* native() const { return topology_.get(); }
  std::string to_xml() const;

 private:
  struct Destroy {
    void operator()(hwloc_topology* topology) const;
  };

  Machine();
  void include_pci();
  bool try_to_load(unsigned long flags);
  void load();
  void load_file(const std::string& file, unsigned long flags);

  std::unique_ptr<hwloc_topology, Destroy> topology_;
};

}  // namespace weft::topo
