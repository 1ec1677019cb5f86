#include "launcher/map/placement.hpp"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <numeric>

#include "launcher/cli/usage.hpp"
#include "launcher/map/binding.hpp"

namespace weft::launcher {
namespace {

// Wide enough for any sum or product of two counts.
using Count = std::int64_t;

// Consecutive programs that share their hosts.
struct Group {
  Hosts hosts;
  bool unstated_slots_are_cores = true;  // Otherwise a bare name is one slot.
  std::vector<int> programs;
};

std::vector<Group> groups_of(const Options& options, const Hosts& default_hosts) {
  std::vector<Group> groups;
  for (int index = 0; index < std::ssize(options.programs); ++index) {
    const Program& program = options.programs[index];
    if (!program.hosts.empty()) {
      groups.push_back({program.hosts, program.hosts_are_from_file});
    } else if (groups.empty()) {
      groups.push_back({default_hosts});
    }
    groups.back().programs.push_back(index);
  }
  return groups;
}

int checked_size(Count ranks) {
  if (ranks > most_ranks) {
    throw_usage_error("the job would have {} ranks, but the limit is {}", ranks, most_ranks);
  }
  return static_cast<int>(ranks);
}

std::optional<int> ranks_per_host(const Policy& policy, const topo::Machine& machine) {
  if (policy.ranks_per_host || !policy.ranks_per_part || !policy.map_by) {
    return policy.ranks_per_host;
  }
  return checked_size(*policy.ranks_per_part * std::ssize(usable_parts(machine, *policy.map_by)));
}

Count slots_of(const Group& group, const Policy& policy, const topo::Machine& machine) {
  const int cores = std::max(1, usable_cores(machine, policy) / policy.cores_per_rank.value_or(1));
  Count slots = 0;
  for (const Host& host : group.hosts) {
    slots += host.slots.value_or(group.unstated_slots_are_cores ? cores : 1);
  }
  return slots;
}

// How many ranks each host may take. Those beyond the stated slots are shared evenly by the hosts
// that state none, or else by all.
std::vector<int> room_on(const Hosts& hosts, int ranks) {
  std::vector<int> room;
  std::vector<std::size_t> takers;
  for (const Host& host : hosts) {
    if (!host.slots) {
      takers.push_back(room.size());
    }
    room.push_back(host.slots.value_or(0));
  }
  if (takers.empty()) {
    takers.resize(hosts.size());
    std::iota(takers.begin(), takers.end(), 0);
  }
  const Count extra = ranks - std::reduce(room.begin(), room.end(), Count{0});
  for (Count rank = 0; rank < extra; ++rank) {
    ++room[takers[rank % takers.size()]];
  }
  return room;
}

// The host of each rank in turn.
std::vector<std::size_t> distribute(const Hosts& hosts, int ranks, const Policy& policy) {
  const bool one_at_a_time = policy.map_by == topo::Level::machine && !policy.ranks_per_part;
  std::vector<int> room = room_on(hosts, ranks);
  std::deque<std::size_t> queue(hosts.size());
  std::iota(queue.begin(), queue.end(), 0);
  std::vector<std::size_t> distributed;
  while (std::ssize(distributed) < ranks) {
    const std::size_t host = queue.front();
    queue.pop_front();
    if (room[host]-- > 0) {
      distributed.push_back(host);
      queue.insert(one_at_a_time ? queue.end() : queue.begin(), host);
    }
  }
  return distributed;
}

// Collects ranks, and takes all of this host's names for one node.
class Builder {
 public:
  void add_rank(int program, const std::string& host) {
    placement_.add_rank(program, node_named(host));
  }

  Placement finish(Count slots) {
    placement_.universe_size =
        static_cast<int>(std::clamp<Count>(slots, placement_.size(), most_ranks));
    return std::move(placement_);
  }

 private:
  int node_named(const std::string& host) {
    if (const auto known = nodes_.find(host); known != nodes_.end()) {
      return known->second;
    }
    const std::string identity = is_this_host(host) ? "localhost" : base::lower_case(host);
    const auto [node, is_new] = nodes_.try_emplace(identity, placement_.nodes.size());
    if (is_new) {
      placement_.nodes.push_back({host});
    }
    return nodes_[host] = node->second;
  }

  Placement placement_;
  std::map<std::string, int> nodes_;
};

}  // namespace

Placement place_ranks(const Options& options, const Hosts& default_hosts,
                      const topo::Machine& machine) {
  const std::optional<int> per_host = ranks_per_host(options.policy, machine);
  Builder builder;
  Count all_slots = 0;
  Count all_ranks = 0;
  for (Group& group : groups_of(options, default_hosts)) {
    for (Host& host : group.hosts) {
      host.slots = per_host ? per_host : host.slots;
    }
    const Count slots = slots_of(group, options.policy, machine);
    all_slots += slots;

    std::vector<int> programs;  // Of each rank in turn.
    for (const int program : group.programs) {
      const std::optional<int> stated = options.programs[program].ranks;
      const Count ranks = stated ? *stated : slots;
      all_ranks = checked_size(all_ranks + ranks);
      programs.insert(programs.end(), ranks, program);
    }
    const auto hosts = distribute(group.hosts, static_cast<int>(programs.size()), options.policy);
    for (std::size_t rank = 0; rank < programs.size(); ++rank) {
      builder.add_rank(programs[rank], group.hosts[hosts[rank]].name);
    }
  }
  return builder.finish(all_slots);
}

}  // namespace weft::launcher
