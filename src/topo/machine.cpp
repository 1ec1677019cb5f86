#include "topo/machine.hpp"

#include <hwloc.h>

#include <algorithm>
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

void Machine::load() {
  // Parts outside our control group stay in, so that all processes number the parts alike.
  // hwloc must not move the caller from core to core to identify each.
  hwloc_topology_set_flags(
      native(), HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(native()) != 0) {
    base::fail_with_errno("discover this machine's processors with hwloc");
  }
}

Machine Machine::discover() {
  Machine machine;
  machine.load();
  return machine;
}

Machine Machine::imagine(const std::string& description) {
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
  // Each processor goes to one part only: two kinds of memory are two NUMA nodes on the same cores.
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
