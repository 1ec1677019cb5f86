#include "mpi/comm/hardware_split.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "mpi/comm/session.hpp"
#include "topo/machine.hpp"

namespace weft::mpi {
namespace {

constexpr std::string_view resource_key = "mpi_hw_resource_type";
constexpr std::string_view process_set_key = "mpi_pset_name";

// At each level, the part of its node that a process is confined to, or MPI_UNDEFINED.
using Place = std::array<int, topo::levels.size()>;

// The arguments of the plain split that has the effect wanted.
struct Choice {
  int color = MPI_UNDEFINED;
  SplitScope reach = SplitScope::node;
};

std::size_t index_of(topo::Level level) {
  return static_cast<std::size_t>(level);
}

std::string resource_name(topo::Level level) {
  return base::format("hwloc://{}", topo::name_of(level));
}

Place nowhere() {
  Place place;
  place.fill(MPI_UNDEFINED);
  return place;
}

// Looked up afresh each time, since a program may change its binding.
Place own_place() {
  const topo::Machine machine = topo::Machine::discover();
  const topo::Processors allowed = machine.allowed();
  Place place{};
  for (const topo::Level level : topo::levels) {
    place[index_of(level)] = machine.part_holding(allowed, level).value_or(MPI_UNDEFINED);
  }
  return place;
}

Choice by_resource(std::string_view name) {
  if (name == "mpi_shared_memory") {
    return {.color = 0};
  }
  if (const std::optional<topo::Level> level = topo::level_named(name)) {
    return {.color = own_place()[index_of(*level)]};
  }
  return {};
}

// Only a communicator that derives from a session has process sets.
Choice by_process_set(const Communicator& parent, std::string_view name) {
  const auto& names = Session::process_sets;
  if (!parent.session() || std::find(names.begin(), names.end(), name) == names.end()) {
    return {};
  }
  // A set lies within one job, where every process gives its first member the same number.
  const boot::Peer first = parent.session()->group_of(name).members().front();
  return {.color = static_cast<int>(first), .reach = SplitScope::job};
}

Choice guided_choice(const Communicator& parent, int type, const Info& info) {
  const auto resource = info.find(resource_key);
  const auto process_set = info.find(process_set_key);
  switch (type) {
    case MPI_UNDEFINED:
    case MPI_COMM_TYPE_HW_UNGUIDED:
      return {};
    case MPI_COMM_TYPE_SHARED:
      return {.color = 0};
    case MPI_COMM_TYPE_HW_GUIDED:
      return by_resource(resource.value_or(""));
    case MPI_COMM_TYPE_RESOURCE_GUIDED:
      if (resource && process_set) {
        base::fail(MPI_ERR_INFO, "give either {} or {}, not both", resource_key, process_set_key);
      }
      return process_set ? by_process_set(parent, *process_set)
                         : by_resource(resource.value_or(""));
    default:
      base::fail(MPI_ERR_ARG, "split type {} is neither an MPI_COMM_TYPE_* nor MPI_UNDEFINED",
                 type);
  }
}

// The largest kind of part that does not hold all of the ranks in one.
std::optional<topo::Level> first_level_that_divides(Communicator& parent,
                                                    const std::vector<Place>& places) {
  if (!parent.team().on_one_node() || !parent.team().local().on_one_node()) {
    return topo::Level::machine;
  }
  for (const topo::Level level : topo::levels) {
    const std::size_t index = index_of(level);
    if (std::any_of(places.begin(), places.end(),
                    [&](const Place& place) { return place[index] != places.front()[index]; })) {
      return level;
    }
  }
  return std::nullopt;
}

}  // namespace

CommunicatorTask split_by_type(Communicator& parent, int type, int key, Info& info) {
  Choice choice = guided_choice(parent, type, info);

  // Every type takes this step, because a rank that passes MPI_UNDEFINED cannot tell what the
  // others have passed.
  const bool unguided = type == MPI_COMM_TYPE_HW_UNGUIDED;
  const Place own = unguided ? own_place() : nowhere();
  Sides<Place> places = co_await gather_from_sides(blocking_call(parent), own);

  std::optional<topo::Level> level;
  if (unguided) {
    places.local.insert(places.local.end(), places.remote.begin(), places.remote.end());
    level = first_level_that_divides(parent, places.local);
  }
  if (level) {
    choice.color = own[index_of(*level)];
  }
  auto child = co_await split(parent, choice.color, key, choice.reach);
  if (child && level) {
    info.set(resource_key, resource_name(*level));
  }
  co_return child;
}

Info describe_hardware() {
  const Place place = own_place();
  Info info;
  for (const topo::Level level : topo::levels) {
    info.set(resource_name(level), place[index_of(level)] == MPI_UNDEFINED ? "false" : "true");
  }
  return info;
}

}  // namespace weft::mpi
