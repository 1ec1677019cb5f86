#include "launcher/binding.hpp"

#include <algorithm>
#include <span>

#include "launcher/words.hpp"

namespace weft::launcher {
namespace {

using topo::Level;
using topo::Processors;

std::vector<Processors> cores_in(const topo::Machine& machine, const Processors& processors,
                                 const Policy& policy) {
  const bool by_thread =
      policy.threads_are_cores || policy.map_by == Level::thread || policy.bind_to == Level::thread;
  const auto cores = machine.divide(processors, by_thread ? Level::thread : Level::core);
  // Some virtual machines do not say which threads form a core.
  return cores.empty() ? machine.divide(processors, Level::thread) : cores;
}

Processors union_of(std::span<const Processors> cores) {
  Processors all;
  for (const Processors& core : cores) {
    all.insert(all.end(), core.begin(), core.end());
  }
  std::ranges::sort(all);
  return all;
}

// The parts to which ranks are dealt. Mapping by core just fills the machine in order.
std::vector<Processors> domains_of(const topo::Machine& machine, const Policy& policy) {
  const Level level = policy.map_by.value_or(Level::machine);
  const bool fills_in_order = level >= Level::core && !policy.ranks_per_part;
  return usable_parts(machine, fills_in_order ? Level::machine : level);
}

// The share of the cores for the one at `position` of the `ranks` in a domain.
Processors share_of(std::span<const Processors> cores, std::size_t position, std::size_t ranks,
                    const Policy& policy) {
  if (policy.cores_per_rank) {
    const std::size_t width = *policy.cores_per_rank;
    if (ranks * width > cores.size()) {
      refuse("{} ranks with PE={} need {} cores, but have {}; lower one, or use --bind-to none",
             ranks, width, ranks * width, cores.size());
    }
    return union_of(cores.subspan(position * width, width));
  }
  if (!policy.bind_to && ranks > cores.size()) {
    return {};
  }
  const bool packed = policy.bind_to >= Level::core || policy.map_by >= Level::core;
  if (packed) {
    return cores[position % cores.size()];
  }
  // Spare cores fall between the shares, which keeps shares from straddling equal packages.
  const std::size_t width = std::max<std::size_t>(1, cores.size() / ranks);
  return union_of(cores.subspan(position * cores.size() / ranks, width));
}

// Replaces each share by the whole part in which it starts.
void widen(std::vector<Processors>& shares, const std::vector<Processors>& parts) {
  for (Processors& share : shares) {
    const auto part = std::ranges::find_if(parts, [&](const Processors& processors) {
      return std::ranges::binary_search(processors, share.front());
    });
    if (part != parts.end()) {
      share = *part;
    }
  }
}

}  // namespace

int usable_cores(const topo::Machine& machine, const Policy& policy) {
  return static_cast<int>(cores_in(machine, machine.allowed(), policy).size());
}

std::vector<Processors> usable_parts(const topo::Machine& machine, Level level) {
  std::vector<Processors> parts = machine.divide(machine.allowed(), level);
  if (parts.empty()) {
    refuse("hwloc finds no {} on this machine; map and bind by another part", topo::name_of(level));
  }
  return parts;
}

std::vector<Processors> bind_ranks(const topo::Machine& machine, const Policy& policy, int ranks) {
  std::vector<Processors> shares(ranks);
  if (policy.bind_to == Level::machine) {
    return shares;
  }
  const std::vector<Processors> domains = domains_of(machine, policy);
  std::vector<std::vector<int>> members(domains.size());
  for (int rank = 0; rank < ranks; ++rank) {
    members[rank / policy.ranks_per_part.value_or(1) % domains.size()].push_back(rank);
  }
  for (std::size_t domain = 0; domain < domains.size(); ++domain) {
    const std::vector<Processors> cores = cores_in(machine, domains[domain], policy);
    const std::size_t count = members[domain].size();
    for (std::size_t position = 0; position < count; ++position) {
      shares[members[domain][position]] = share_of(cores, position, count, policy);
    }
  }
  if (policy.bind_to && *policy.bind_to < Level::core) {
    widen(shares, usable_parts(machine, *policy.bind_to));
  }
  return shares;
}

}  // namespace weft::launcher
