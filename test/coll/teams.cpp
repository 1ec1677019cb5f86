#include "coll/teams.hpp"

#include <numeric>
#include <utility>

#include "coll/collectives.hpp"
#include "coll/selection.hpp"
#include "datatype/constructors.hpp"
#include "datatype/op/reducer.hpp"

namespace weft::test {
namespace {

using datatype::Buffer;
using datatype::SharedType;
using datatype::Type;

SharedType committed(datatype::TypeMap map) {
  auto type = std::make_shared<Type>(std::move(map), datatype::Contents{});
  type->commit();
  return type;
}

SharedType type_of(Element element, bool spaced) {
  const Type& base = *Type::predefined(element == Element::byte ? MPI_UINT8_T : MPI_UINT32_T);
  const auto size = static_cast<std::int64_t>(bytes_of(element));
  if (element != Element::triple && !spaced) {
    return std::const_pointer_cast<Type>(base.shared_from_this());
  }
  const SharedType dense = committed(datatype::contiguous(size / base.extent(), base));
  return spaced ? committed(datatype::resized(*dense, 0, 2 * size)) : dense;
}

// A region in each of the forms that collectives take.
struct Argument {
  Argument(ClusterRank& self, const Region& region, Element element)
      : type{type_of(element, region.spaced)}, in_place{region.in_place} {
    const auto buffer = [&](int displacement, int count) {
      Buffer data = type->buffer(region.memory.data() + displacement * region.extent, count);
      data.device =
          data.bytes == 0 ? nullptr : self.gpu_contexts().context_of(region.memory.data());
      return data;
    };
    whole = buffer(0, region.total_count());
    for (std::size_t index = 0; index < region.counts.size(); ++index) {
      blocks.push_back(buffer(region.displacements[index], region.counts[index]));
    }
  }

  coll::OrInPlace<Buffer> whole_or_in_place() const {
    return in_place ? coll::OrInPlace<Buffer>{} : whole;
  }

  coll::OrInPlace<coll::Buffers> blocks_or_in_place() const {
    return in_place ? coll::OrInPlace<coll::Buffers>{} : coll::Buffers{blocks};
  }

  SharedType type;
  bool in_place;
  Buffer whole;
  std::vector<Buffer> blocks;
};

base::Task<> movement(const coll::Call& call, const Role& role, const Argument& send,
                      const Argument& receive) {
  switch (role.scenario.kind) {
    case Kind::bcast:
      return coll::bcast(call, send.blocks.empty() ? receive.whole : send.whole, role.root);
    case Kind::gather:
      return coll::gather(call, send.whole_or_in_place(), receive.whole, role.root);
    case Kind::gatherv:
      return coll::gatherv(call, send.whole_or_in_place(), receive.blocks, role.root);
    case Kind::scatter:
      return coll::scatter(call, send.whole, receive.whole_or_in_place(), role.root);
    case Kind::scatterv:
      return coll::scatterv(call, send.blocks, receive.whole_or_in_place(), role.root);
    case Kind::allgather:
      return coll::allgather(call, send.whole_or_in_place(), receive.whole);
    case Kind::allgatherv:
      return coll::allgatherv(call, send.whole_or_in_place(), receive.blocks);
    case Kind::alltoall:
      return coll::alltoall(call, send.whole_or_in_place(), receive.whole);
    default:
      return coll::alltoallv(call, send.blocks_or_in_place(), receive.blocks);
  }
}

base::Task<> reduction(const coll::Call& call, const Role& role,
                       const coll::OrInPlace<Buffer>& send, const Buffer& receive,
                       std::span<const std::size_t> bounds, const datatype::Reducer& reducer) {
  switch (role.scenario.kind) {
    case Kind::reduce:
      return coll::reduce(call, send, receive, reducer, role.root);
    case Kind::allreduce:
      return coll::allreduce(call, send, receive, reducer);
    case Kind::reduce_scatter_block:
      return coll::reduce_scatter_block(call, send, receive, reducer);
    case Kind::reduce_scatter:
      return coll::reduce_scatter(call, send, receive, bounds, reducer);
    case Kind::scan:
      return coll::scan(call, send, receive, reducer);
    default:
      return coll::exscan(call, send, receive, reducer);
  }
}

}  // namespace

base::Settings settings_with(const std::string& algorithms, std::size_t stage_limit) {
  base::Settings settings = base::Settings::defaults();
  settings.coll_algorithms = algorithms;
  settings.coll_stage_limit = stage_limit;
  return settings;
}

std::vector<std::string> ways_to_run(Kind kind) {
  for (int index = 0; index < static_cast<int>(coll::Collective::count); ++index) {
    const auto collective = static_cast<coll::Collective>(index);
    if (coll::name_of(collective) == name_of(kind)) {
      std::vector<std::string> ways;
      for (const coll::Rule& rule : coll::rules_of(collective)) {
        ways.push_back(base::format("{}={}", name_of(kind), rule.name));
      }
      return ways;
    }
  }
  return {""};
}

Scenario of_words(Kind kind, int ranks, std::size_t bytes, Memories memories) {
  return {.kind = kind,
          .ranks = ranks,
          .first_group = 0,
          .memories = memories,
          .element = Element::word,
          .count = static_cast<int>(bytes / bytes_of(Element::word)),
          .root = 0,
          .in_place = false,
          .seed = 1};
}

std::vector<int> outcomes(Cluster& cluster, const Cluster::Program& program) {
  std::vector<int> codes(cluster.size(), MPI_SUCCESS);
  cluster.run([&](ClusterRank& self) -> base::Task<> {
    try {
      co_await program(self);
    } catch (const base::Error& error) {
      codes[self.rank()] = error.code();
    }
  });
  return codes;
}

Buffer buffer_in(ClusterRank& self, const Memory& memory) {
  return {.address = memory.data(),
          .bytes = memory.size(),
          .device = self.gpu_contexts().context_of(memory.data())};
}

base::Task<> perform(ClusterRank& self, coll::Call call, const Role& role) {
  const Element element = role.scenario.element;
  const Argument send{self, role.send, element};
  const Argument receive{self, role.receive, element};
  if (!role.scenario.reduces()) {
    co_await movement(call, role, send, receive);
    co_return;
  }
  std::vector<std::size_t> bounds{0};
  for (const int count : role.block_counts) {
    bounds.push_back(bounds.back() + count * bytes_of(element));
  }
  const auto compose =
      std::make_shared<datatype::Operator>(compose_triples(role.receive.spaced), false);
  const datatype::Reducer reducer{
      element == Element::triple ? *compose : *datatype::Operator::predefined(MPI_SUM),
      *receive.type};
  co_await reduction(call, role, send.whole_or_in_place(), receive.whole, bounds, reducer);
}

Teams::Teams(Cluster& cluster, const base::Settings& settings, int first_group)
    : cluster_{cluster} {
  for (int rank = 0; rank < cluster.size(); ++rank) {
    Member& member = *members_.emplace_back(std::make_unique<Member>(settings));
    pml::Context& world = cluster[rank].world();
    if (first_group == 0) {
      member.team = std::make_unique<coll::Team>(member.resources, world);
      continue;
    }
    const auto split = world.members().begin() + first_group;
    std::vector<pml::Address> local{world.members().begin(), split};
    std::vector<pml::Address> remote{split, world.members().end()};
    if (rank >= first_group) {
      std::swap(local, remote);
    }
    member.context = std::make_unique<pml::Context>(
        world.pml(), world.match_queues(), rank < first_group ? rank : rank - first_group, remote);
    member.team = std::make_unique<coll::Team>(member.resources, *member.context, local);
  }
}

void Teams::use_boards() {
  for (const auto& member : members_) {
    member->resources.use(&member->boards);
  }
}

std::string Teams::run(const Scenario& scenario, coll::Form form) {
  std::vector<Role> roles;
  roles.reserve(scenario.ranks);
  for (int rank = 0; rank < scenario.ranks; ++rank) {
    roles.emplace_back(scenario, rank);
  }
  cluster_.run(
      [&](ClusterRank& self) { return perform(self, call(self, form), roles[self.rank()]); });
  for (int rank = 0; rank < scenario.ranks; ++rank) {
    if (const std::string report = roles[rank].mismatch(); !report.empty()) {
      return base::format("rank {}: {}", rank, report);
    }
  }
  return "";
}

}  // namespace weft::test
