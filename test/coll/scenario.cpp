#include "coll/scenario.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <ostream>
#include <span>

#include "base/bytes.hpp"
#include "support/pattern.hpp"

namespace weft::test {
namespace {

using Data = std::vector<std::byte>;
using Triple = std::array<std::uint32_t, 3>;

constexpr auto kind_names = std::to_array<const char*>(
    {"bcast", "gather", "gatherv", "scatter", "scatterv", "allgather", "allgatherv", "alltoall",
     "alltoallv", "alltoallw", "reduce", "allreduce", "reduce_scatter_block", "reduce_scatter",
     "scan", "exscan"});

// The first two words are the map x -> ax + b. An odd `a` loses nothing of what came before.
Triple compose(Triple left, Triple right) {
  return {(left[0] | 1) * (right[0] | 1), left[1] * (right[0] | 1) + right[1], left[2] + right[2]};
}

template <class Value, class Function>
void combine(const std::byte* left, std::byte* right, std::size_t count, std::size_t stride,
             Function function) {
  for (std::size_t at = 0; at < count * stride; at += stride) {
    const Value result = function(base::read_as<Value>({left + at, sizeof(Value)}),
                                  base::read_as<Value>({right + at, sizeof(Value)}));
    std::memcpy(right + at, &result, sizeof result);
  }
}

template <std::size_t stride>
void compose_all(void* left, void* right, int* count, MPI_Datatype* /*type*/) {
  combine<Triple>(static_cast<std::byte*>(left), static_cast<std::byte*>(right), *count, stride,
                  compose);
}

std::uint64_t mix(std::uint64_t seed, std::uint64_t one, std::uint64_t other = 0) {
  std::uint64_t mixed = seed + one * 0x9e3779b97f4a7c15 + other * 0xc2b2ae3d27d4eb4f;
  mixed = (mixed ^ mixed >> 31) * 0xbf58476d1ce4e5b9;
  return mixed ^ mixed >> 29;
}

bool is_uneven(Kind kind) {
  return kind == Kind::gatherv || kind == Kind::scatterv || kind == Kind::allgatherv ||
         kind == Kind::alltoallv || kind == Kind::alltoallw || kind == Kind::reduce_scatter;
}

// What the standard says that one rank sends and receives, block by block.
class Reference {
 public:
  Reference(const Scenario& scenario, int rank) : scenario_{scenario}, rank_{rank} {
    for (int other = 0; other < scenario.ranks; ++other) {
      const bool same_side = (other < scenario.first_group) == (rank < scenario.first_group);
      if (same_side) {
        group.push_back(other);
      }
      if (!same_side || scenario.first_group == 0) {
        peers.push_back(other);
      }
    }
    if (scenario.reduces()) {
      work_out_reduction();
    } else {
      work_out_movement();
    }
  }

  bool is_root() const { return rank_ == scenario_.root; }
  bool talks_to_root() const { return std::ranges::count(peers, scenario_.root) != 0; }

  std::vector<int> group;
  std::vector<int> peers;
  std::vector<Data> sent;
  std::vector<Data> received;
  std::vector<int> block_counts;

 private:
  // Uneven counts run from none to twice the usual, and are the same both ways between two ranks.
  int count_between(int one, int other) const {
    if (!is_uneven(scenario_.kind)) {
      return scenario_.count;
    }
    const std::uint64_t draw = mix(scenario_.seed, std::min(one, other), std::max(one, other));
    return draw % 4 == 0 ? 0 : static_cast<int>(draw / 4 % (2 * scenario_.count + 1));
  }

  Data data(int from, int to, int count) const {
    return pattern(mix(~scenario_.seed, from, to), count * bytes_of(scenario_.element));
  }

  Data block(int from, int to) const {
    const Kind kind = scenario_.kind;
    const bool same_for_all =
        kind == Kind::bcast || kind == Kind::allgather || kind == Kind::allgatherv;
    const int addressee = same_for_all ? from : to;
    return data(from, addressee, count_between(from, addressee));
  }

  void send_to(const std::vector<int>& ranks, bool condition = true) {
    for (std::size_t index = 0; condition && index < ranks.size(); ++index) {
      sent.push_back(block(rank_, ranks[index]));
    }
  }

  void receive_from(const std::vector<int>& ranks, bool condition = true) {
    for (std::size_t index = 0; condition && index < ranks.size(); ++index) {
      received.push_back(block(ranks[index], rank_));
    }
  }

  void work_out_movement() {
    switch (scenario_.kind) {
      case Kind::bcast:
        send_to({rank_}, is_root());
        receive_from({scenario_.root}, talks_to_root() && !is_root());
        break;
      case Kind::gather:
      case Kind::gatherv:
        send_to({scenario_.root}, talks_to_root());
        receive_from(peers, is_root());
        break;
      case Kind::scatter:
      case Kind::scatterv:
        send_to(peers, is_root());
        receive_from({scenario_.root}, talks_to_root());
        break;
      case Kind::allgather:
      case Kind::allgatherv:
        send_to({rank_});
        receive_from(peers);
        break;
      default:
        send_to(peers);
        receive_from(peers);
    }
  }

  Data reduction_of(std::span<const int> ranks, int count) const {
    Data result = data(ranks.front(), 0, count);
    const std::size_t stride = bytes_of(scenario_.element);
    for (const int rank : ranks.subspan(1)) {
      Data next = data(rank, 0, count);
      if (scenario_.element == Element::byte) {
        combine<std::uint8_t>(result.data(), next.data(), count, stride, std::plus<>{});
      } else if (scenario_.element == Element::word) {
        combine<std::uint32_t>(result.data(), next.data(), count, stride, std::plus<>{});
      } else {
        combine<Triple>(result.data(), next.data(), count, stride, compose);
      }
      result = std::move(next);
    }
    return result;
  }

  // Both sides of an intercommunicator must cut up vectors of one length.
  void work_out_reduce_scatter() {
    const int ranks = static_cast<int>(group.size());
    const int each = scenario_.count * (scenario_.first_group == 0 ? 1 : scenario_.ranks - ranks);
    block_counts.assign(ranks, each);
    for (int index = 0; is_uneven(scenario_.kind) && index + 1 < ranks; ++index) {
      const int moved = std::max(block_counts[index] - count_between(index, index), 0);
      block_counts[index] -= moved;
      block_counts[index + 1] += moved;
    }
    const int own = rank_ - group.front();
    const std::size_t size = bytes_of(scenario_.element);
    const Data whole = reduction_of(peers, each * ranks);
    const auto part = std::span{whole}.subspan(
        size * std::reduce(block_counts.begin(), block_counts.begin() + own),
        size * block_counts[own]);
    sent = {data(rank_, 0, each * ranks)};
    received = {Data(part.begin(), part.end())};
  }

  void work_out_reduction() {
    const Kind kind = scenario_.kind;
    if (kind == Kind::reduce_scatter_block || kind == Kind::reduce_scatter) {
      work_out_reduce_scatter();
      return;
    }
    if (kind != Kind::reduce || talks_to_root()) {
      sent = {data(rank_, 0, scenario_.count)};
    }
    std::span<const int> ranks = peers;
    if (kind == Kind::scan || kind == Kind::exscan) {
      ranks = ranks.first(kind == Kind::scan ? rank_ + 1 : rank_);
    }
    if (ranks.empty()) {
      received = {Data(sent.front().size(), Memory::blank)};
      received = scenario_.in_place ? sent : received;
    } else if (kind != Kind::reduce || is_root()) {
      received = {reduction_of(ranks, scenario_.count)};
    }
  }

  const Scenario& scenario_;
  int rank_;
};

// Gives the region a shape for `blocks`, and memory. Uneven blocks may lie backwards, with gaps.
void lay_out(Region& region, const std::vector<Data>& blocks, const Scenario& scenario,
             std::uint64_t seed) {
  const std::size_t size = bytes_of(scenario.element);
  region.spaced = scenario.reduces() ? scenario.element == Element::triple && scenario.seed % 2 == 0
                                     : mix(seed, 1) % 4 == 0;
  region.extent = region.spaced ? 2 * size : size;
  const bool scattered = is_uneven(scenario.kind) && blocks.size() > 1 && mix(seed, 2) % 2 == 0;
  region.counts.resize(blocks.size());
  region.displacements.resize(blocks.size());
  int end = 0;
  for (std::size_t place = 0; place < blocks.size(); ++place) {
    const std::size_t index = scattered ? blocks.size() - 1 - place : place;
    region.counts[index] = static_cast<int>(blocks[index].size() / size);
    region.displacements[index] = end + (scattered ? static_cast<int>(place % 3) : 0);
    end = region.displacements[index] + region.counts[index];
  }
  const bool on_device = scenario.memories == Memories::device ||
                         (scenario.memories == Memories::mixed && mix(seed, 3) % 2 == 0);
  constexpr auto offsets = std::to_array<std::size_t>({0, 0, 0, 1, 4, 7});
  region.memory = Memory{on_device ? MemoryKind::device : MemoryKind::host,
                         end * region.extent,
                         {.offset = offsets[mix(seed, 4) % offsets.size()]}};
  region.before.assign(region.memory.size(), Memory::blank);
}

void put(Data& image, const Region& region, std::size_t index, const Data& block) {
  std::byte* start = image.data() + region.displacements[index] * region.extent;
  if (!region.spaced) {
    base::copy_bytes(start, block);
    return;
  }
  const std::size_t size = region.extent / 2;
  for (std::size_t at = 0; at < block.size(); at += size) {
    std::memcpy(start + 2 * at, block.data() + at, size);
  }
}

void put_all(Data& image, const Region& region, const std::vector<Data>& blocks) {
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    put(image, region, index, blocks[index]);
  }
}

std::string mismatch_in(const Region& region, const char* name) {
  Data actual = region.memory.read();
  actual.resize(region.after.size());
  const std::string report =
      region.memory.guards_intact() ? mismatch(actual, region.after) : "written out of bounds";
  return report.empty() ? "" : name + report;
}

}  // namespace

std::string_view name_of(Kind kind) {
  return kind_names[static_cast<std::size_t>(kind)];
}

std::vector<Kind> all_kinds() {
  std::vector<Kind> kinds;
  for (std::size_t index = 0; index < kind_names.size(); ++index) {
    kinds.push_back(static_cast<Kind>(index));
  }
  return kinds;
}

std::vector<Kind> inter_kinds() {
  std::vector<Kind> kinds = all_kinds();
  std::erase(kinds, Kind::scan);
  std::erase(kinds, Kind::exscan);
  return kinds;
}

std::size_t bytes_of(Element element) {
  constexpr auto sizes = std::to_array<std::size_t>({1, sizeof(std::uint32_t), sizeof(Triple)});
  return sizes[static_cast<std::size_t>(element)];
}

MPI_User_function* compose_triples(bool spaced) {
  return spaced ? compose_all<2 * sizeof(Triple)> : compose_all<sizeof(Triple)>;
}

std::vector<Memories> all_memories() {
  if (device_count() == 0) {
    return {Memories::host};
  }
  return {Memories::host, Memories::device, Memories::mixed};
}

Scenario Scenario::draw(std::mt19937_64& random, Kind kind, int ranks, std::size_t bytes,
                        Memories memories, int first_group) {
  const auto element = static_cast<Element>(random() % 3);
  return {.kind = kind,
          .ranks = ranks,
          .first_group = first_group,
          .memories = memories,
          .element = element,
          .count = static_cast<int>(base::divide_up(bytes, bytes_of(element))),
          .root = static_cast<int>(random() % ranks),
          .in_place = first_group == 0 && random() % 2 == 0,
          .seed = random()};
}

std::ostream& operator<<(std::ostream& stream, const Scenario& scenario) {
  constexpr auto memory_names = std::to_array<const char*>({"host", "device", "mixed"});
  return stream << name_of(scenario.kind) << (scenario.in_place ? " in place" : "") << " of "
                << scenario.count << " x " << bytes_of(scenario.element) << " bytes in "
                << memory_names[static_cast<std::size_t>(scenario.memories)] << " memory on "
                << scenario.ranks << " ranks, first group " << scenario.first_group << ", root "
                << scenario.root << ", seed " << scenario.seed;
}

int Region::total_count() const {
  return std::reduce(counts.begin(), counts.end());
}

Role::Role(const Scenario& source, int rank) : scenario{source} {
  const Reference reference{scenario, rank};
  const Kind kind = scenario.kind;
  block_counts = reference.block_counts;
  if (reference.talks_to_root()) {
    root = scenario.root - reference.peers.front();
  } else {
    root = reference.is_root() ? MPI_ROOT : MPI_PROC_NULL;
  }
  const bool scatters = kind == Kind::scatter || kind == Kind::scatterv;
  if (scenario.in_place && kind != Kind::bcast) {
    receive.in_place = scatters && reference.is_root();
    send.in_place = !scatters && !reference.received.empty();
  }

  if (!send.in_place) {
    lay_out(send, reference.sent, scenario, mix(scenario.seed, rank, 1000));
    put_all(send.before, send, reference.sent);
    send.after = send.before;
  }
  if (!receive.in_place) {
    const bool holds_input = send.in_place && scenario.reduces();
    lay_out(receive, holds_input ? reference.sent : reference.received, scenario,
            mix(scenario.seed, rank, 1001));
    if (send.in_place && reference.sent.size() == reference.received.size()) {
      put_all(receive.before, receive, reference.sent);
    } else if (send.in_place) {
      put(receive.before, receive, rank, reference.sent.front());
    }
    receive.after = receive.before;
    put_all(receive.after, receive, reference.received);
    if (!block_counts.empty()) {
      receive.after.resize(block_counts[rank - reference.group.front()] * receive.extent);
    }
  }
  reset();
}

void Role::reset() {
  send.memory.write(send.before);
  receive.memory.write(receive.before);
}

std::string Role::mismatch() const {
  return mismatch_in(send, "send buffer: ") + mismatch_in(receive, "receive buffer: ");
}

}  // namespace weft::test
