#include "topo/machine.hpp"

#include <hwloc.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iterator>
#include <new>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::topo {
namespace {

struct LevelFacts {
  hwloc_obj_type_t type;
  std::string_view name;
  std::string_view synonym;
};

constexpr std::array<LevelFacts, levels.size()> level_facts{{
    {HWLOC_OBJ_MACHINE, "Machine", "node"},
    {HWLOC_OBJ_PACKAGE, "Package", "socket"},
    {HWLOC_OBJ_NUMANODE, "NUMANode", "numa"},
    {HWLOC_OBJ_L3CACHE, "L3Cache", "l3"},
    {HWLOC_OBJ_L2CACHE, "L2Cache", "l2"},
    {HWLOC_OBJ_L1CACHE, "L1Cache", "l1"},
    {HWLOC_OBJ_CORE, "Core", "core"},
    {HWLOC_OBJ_PU, "PU", "hwthread"},
}};

const LevelFacts& facts_of(Level level) {
  return level_facts.at(static_cast<std::size_t>(level));
}

struct FreeBitmap {
  void operator()(hwloc_bitmap_t bitmap) const { hwloc_bitmap_free(bitmap); }
};
using Bitmap = std::unique_ptr<hwloc_bitmap_s, FreeBitmap>;

Bitmap bitmap_of(const Processors& processors) {
  Bitmap bitmap{hwloc_bitmap_alloc()};
  if (!bitmap) {
    throw std::bad_alloc{};
  }
  for (const unsigned processor : processors) {
    hwloc_bitmap_set(bitmap.get(), processor);
  }
  return bitmap;
}

Processors processors_in(hwloc_const_bitmap_t bitmap) {
  Processors processors;
  for (int bit = hwloc_bitmap_first(bitmap); bit >= 0; bit = hwloc_bitmap_next(bitmap, bit)) {
    processors.push_back(bit);
  }
  return processors;
}

std::vector<hwloc_obj_t> parts_at(hwloc_topology_t topology, Level level) {
  std::vector<hwloc_obj_t> parts;
  hwloc_obj_t part = nullptr;
  while ((part = hwloc_get_next_obj_by_type(topology, facts_of(level).type, part)) != nullptr) {
    parts.push_back(part);
  }
  return parts;
}

}  // namespace

std::string_view name_of(Level level) {
  return facts_of(level).name;
}

std::optional<Level> level_named(std::string_view name) {
  constexpr std::string_view scheme = "hwloc://";
  std::string word = base::lower_case(base::trim(name));
  if (word.starts_with(scheme)) {
    word.erase(0, scheme.size());
  }
  for (const Level level : levels) {
    if (word == base::lower_case(name_of(level)) || word == facts_of(level).synonym) {
      return level;
    }
  }
  return std::nullopt;
}

Processors common_to(const Processors& some, const Processors& others) {
  Processors common;
  std::ranges::set_intersection(some, others, std::back_inserter(common));
  return common;
}

std::string to_text(const Processors& processors) {
  std::string text;
  for (std::size_t first = 0; first < processors.size();) {
    std::size_t last = first;
    while (last + 1 < processors.size() && processors[last + 1] == processors[last] + 1) {
      ++last;
    }
    text += base::format("{}{}", first == 0 ? "" : ",", processors[first]);
    if (last != first) {
      text += base::format("-{}", processors[last]);
    }
    first = last + 1;
  }
  return text;
}

void Machine::Destroy::operator()(hwloc_topology* topology) const {
  hwloc_topology_destroy(topology);
}

Machine::Machine() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) {
    base::fail_with_errno("start hwloc");
  }
  topology_.reset(topology);
}

void Machine::include_pci() {
  hwloc_topology_set_io_types_filter(native(), HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  // These would start CUDA, other drivers or a display, or look up devices' names. hwloc's Linux
  // component finds the tree without them. Those that this hwloc lacks are refused, harmlessly.
  for (const char* component : {"cuda", "nvml", "opencl", "rsmi", "levelzero", "gl", "pci"}) {
    hwloc_topology_set_components(native(), HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  }
}

bool Machine::try_to_load(unsigned long flags) {
  // Parts outside our control group stay in, so that all processes number the parts alike.
  // hwloc must not move the caller from core to core to identify each.
  hwloc_topology_set_flags(native(), flags | HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED |
                                         HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  return hwloc_topology_load(native()) == 0;
}

void Machine::load() {
  if (!try_to_load(0)) {
    base::fail_with_errno("discover this machine's processors with hwloc");
  }
}

void Machine::load_file(const std::string& file, unsigned long flags) {
  if (access(file.c_str(), R_OK) != 0) {
    base::fail(MPI_ERR_ARG, "cannot read the topology file {:?}: {}", file, std::strerror(errno));
  }
  if (hwloc_topology_set_xml(native(), file.c_str()) != 0 || !try_to_load(flags)) {
    base::fail(MPI_ERR_ARG,
               "the topology file {:?} is not XML that hwloc {} can read; write it with "
               "`lstopo --of xml`",
               file, HWLOC_VERSION);
  }
}

Machine Machine::discover(const std::string& file, Pci pci) {
  Machine machine;
  if (pci == Pci::include) {
    machine.include_pci();
  }
  if (file.empty()) {
    machine.load();
    return machine;
  }
  machine.load_file(file, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM);
  if (machine.allowed().empty()) {
    base::fail(MPI_ERR_ARG, "the topology file {:?} has no processor that this process may use",
               file);
  }
  return machine;
}

Machine Machine::from_xml(const std::string& file) {
  Machine machine;
  machine.include_pci();
  machine.load_file(file, 0);
  return machine;
}

Machine Machine::synthetic(const std::string& description) {
  Machine machine;
  if (hwloc_topology_set_synthetic(machine.native(), description.c_str()) != 0) {
    base::fail(MPI_ERR_ARG, "{:?} is not a machine in hwloc's synthetic notation", description);
  }
  machine.load();
  return machine;
}

Processors Machine::allowed() const {
  const hwloc_const_cpuset_t permitted = hwloc_topology_get_allowed_cpuset(native());
  const Bitmap bound = bitmap_of({});
  if (hwloc_get_cpubind(native(), bound.get(), HWLOC_CPUBIND_PROCESS) != 0) {
    return processors_in(permitted);
  }
  hwloc_bitmap_and(bound.get(), bound.get(), permitted);
  return processors_in(bound.get());
}

std::vector<Processors> Machine::divide(const Processors& processors, Level level) const {
  // Each CPU goes to one part only: two kinds of memory are two NUMA nodes on the same cores.
  const Bitmap remaining = bitmap_of(processors);
  const Bitmap inside = bitmap_of({});
  std::vector<Processors> shares;
  for (const hwloc_obj* part : parts_at(native(), level)) {
    hwloc_bitmap_and(inside.get(), remaining.get(), part->cpuset);
    hwloc_bitmap_andnot(remaining.get(), remaining.get(), inside.get());
    if (hwloc_bitmap_iszero(inside.get()) == 0) {
      shares.push_back(processors_in(inside.get()));
    }
  }
  return shares;
}

std::optional<int> Machine::part_holding(const Processors& processors, Level level) const {
  const Bitmap wanted = bitmap_of(processors);
  for (const hwloc_obj* part : parts_at(native(), level)) {
    if (hwloc_bitmap_isincluded(wanted.get(), part->cpuset) != 0) {
      return static_cast<int>(part->logical_index);
    }
  }
  return std::nullopt;
}

Processors Machine::processors() const {
  return processors_in(hwloc_topology_get_topology_cpuset(native()));
}

Processors Machine::processors_near(hwloc_obj* object) const {
  return processors_in(hwloc_get_non_io_ancestor_obj(native(), object)->cpuset);
}

bool Machine::bind_process(const Processors& processors) const {
  return hwloc_set_cpubind(native(), bitmap_of(processors).get(), HWLOC_CPUBIND_PROCESS) == 0;
}

std::string Machine::to_xml() const {
  char* buffer = nullptr;
  int length = 0;
  if (hwloc_topology_export_xmlbuffer(native(), &buffer, &length, 0) != 0) {
    base::fail_with_errno("describe this machine with hwloc");
  }
  const auto release = [this](char* text) { hwloc_free_xmlbuffer(native(), text); };
  const std::unique_ptr<char, decltype(release)> xml{buffer, release};
  return xml.get();
}

}  // namespace weft::topo
