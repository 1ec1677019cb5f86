// The neighborhood collectives.
#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "support/mpi.hpp"

namespace weft::test {
namespace {

constexpr int untouched = -1;

// The value with which a rank fills the block that it sends to its neighbor number `slot`.
int label(int sender, int slot) {
  return 100 * sender + slot;
}

struct Origin {
  int rank;
  int slot;  // Which of the sender's blocks an alltoall brings.
};

// One buffer of equal blocks, described in every way. The v and w forms take them backwards.
struct Blocks {
  Blocks(MemoryKind kind, const std::vector<int>& labels, int count, bool backwards)
      : count{count},
        counts(labels.size(), count),
        types(labels.size(), MPI_INT),
        memory{kind, labels.size() * count * sizeof(int)} {
    for (std::size_t index = 0; index < labels.size(); ++index) {
      const std::size_t place = backwards ? labels.size() - 1 - index : index;
      displacements.push_back(static_cast<int>(place) * count);
      byte_displacements.push_back(static_cast<MPI_Aint>(place * count * sizeof(int)));
    }
    memory.write(std::as_bytes(std::span<const int>{image(labels)}));
  }

  std::vector<int> image(const std::vector<int>& labels) const {
    std::vector<int> values(labels.size() * count);
    for (std::size_t index = 0; index < labels.size(); ++index) {
      std::fill_n(values.begin() + displacements[index], count, labels[index]);
    }
    return values;
  }

  int count;
  std::vector<int> counts;
  std::vector<int> displacements;
  std::vector<MPI_Aint> byte_displacements;
  std::vector<MPI_Datatype> types;
  Memory memory;
};

struct Collective {
  const char* name;
  bool gathers;
  bool uneven;
  void (*call)(const Blocks& out, const Blocks& in, MPI_Comm comm);
};

void complete(MPI_Request& request) {
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void start_and_free(MPI_Request& request) {
  MPI_Start(&request);
  complete(request);
  MPI_Request_free(&request);
}

// Between them they also go through the three forms.
constexpr auto collectives = std::to_array<Collective>({
    {"allgather", true, false,
     [](const Blocks& out, const Blocks& in, MPI_Comm comm) {
       MPI_Neighbor_allgather(out.memory.data(), out.count, MPI_INT, in.memory.data(), in.count,
                              MPI_INT, comm);
     }},
    {"allgatherv", true, true,
     [](const Blocks& out, const Blocks& in, MPI_Comm comm) {
       MPI_Request request = MPI_REQUEST_NULL;
       MPI_Ineighbor_allgatherv(out.memory.data(), out.count, MPI_INT, in.memory.data(),
                                in.counts.data(), in.displacements.data(), MPI_INT, comm, &request);
       complete(request);
     }},
    {"alltoall", false, false,
     [](const Blocks& out, const Blocks& in, MPI_Comm comm) {
       MPI_Neighbor_alltoall_c(out.memory.data(), out.count, MPI_INT, in.memory.data(), in.count,
                               MPI_INT, comm);
     }},
    {"alltoallv", false, true,
     [](const Blocks& out, const Blocks& in, MPI_Comm comm) {
       MPI_Request request = MPI_REQUEST_NULL;
       MPI_Neighbor_alltoallv_init(out.memory.data(), out.counts.data(), out.displacements.data(),
                                   MPI_INT, in.memory.data(), in.counts.data(),
                                   in.displacements.data(), MPI_INT, comm, MPI_INFO_NULL, &request);
       start_and_free(request);
     }},
    {"alltoallw", false, true,
     [](const Blocks& out, const Blocks& in, MPI_Comm comm) {
       MPI_Neighbor_alltoallw(out.memory.data(), out.counts.data(), out.byte_displacements.data(),
                              out.types.data(), in.memory.data(), in.counts.data(),
                              in.byte_displacements.data(), in.types.data(), comm);
     }},
});

void check_collective(const Collective& collective, MPI_Comm comm, int destinations,
                      const std::vector<Origin>& origins, MemoryKind kind, int count) {
  INFO(collective.name << " of " << count << " in " << kind);
  std::vector<int> sent(collective.gathers ? 1 : destinations);
  std::iota(sent.begin(), sent.end(), label(rank(comm), 0));
  std::vector<int> expected;
  expected.reserve(origins.size());
  for (const Origin& origin : origins) {
    const int slot = collective.gathers ? 0 : origin.slot;
    expected.push_back(origin.rank == MPI_PROC_NULL ? untouched : label(origin.rank, slot));
  }
  const Blocks out{kind, sent, count, collective.uneven};
  const Blocks in{kind, std::vector<int>(origins.size(), untouched), count, collective.uneven};
  collective.call(out, in, comm);
  REQUIRE(in.memory.mismatch(std::as_bytes(std::span<const int>{in.image(expected)})) == "");
}

// Frees the communicator.
void check_all(MPI_Comm comm, int destinations, const std::vector<Origin>& origins) {
  for (const Collective& collective : collectives) {
    for (const MemoryKind kind : host_and_device()) {
      for (const int count : {3, 40'000}) {
        check_collective(collective, comm, destinations, origins, kind, count);
      }
    }
  }
  MPI_Comm_free(&comm);
}

TEST_CASE("on a grid, what is sent down arrives from above, and nothing from beyond an edge") {
  // The second dimension has size 1, and so has the first on one rank; on two it has size 2.
  const std::array extents{size(), 1};
  const int periodic = GENERATE(0, 1);
  const std::array periods{periodic, periodic};
  MPI_Comm grid = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 2, extents.data(), periods.data(), 0, &grid);
  std::vector<Origin> origins;
  for (const int dimension : {0, 1}) {
    int below = 0;
    int above = 0;
    MPI_Cart_shift(grid, dimension, 1, &below, &above);
    origins.push_back({below, 2 * dimension + 1});
    origins.push_back({above, 2 * dimension});
  }
  check_all(grid, 4, origins);
}

TEST_CASE("the block of a neighbor beyond the edge need not exist") {
  const MemoryKind kind = GENERATE(from_range(host_and_device()));
  const int extent = size();
  const int periodic = 0;
  MPI_Comm line = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &extent, &periodic, 0, &line);

  // Rank 0's first block is far outside its allocation.
  constexpr int nowhere = -(1 << 30);
  const std::array counts{1, 1};
  const std::array displacements{rank() == 0 ? nowhere : 0, 1};
  const Memory out = Memory::holding(kind, std::vector{label(rank(), 0), label(rank(), 1)});
  const Memory in = Memory::holding(kind, std::vector{untouched, untouched});
  MPI_Neighbor_alltoallv(out.data(), counts.data(), displacements.data(), MPI_INT, in.data(),
                         counts.data(), displacements.data(), MPI_INT, line);
  CHECK(in.read<int>() == std::vector{rank() == 0 ? untouched : label(rank() - 1, 1),
                                      rank() == size() - 1 ? untouched : label(rank() + 1, 0)});
  MPI_Comm_free(&line);
}

TEST_CASE("on a graph, edges between the same ranks match in order, and a rank may have none") {
  // Each rank has two edges to every higher one.
  std::vector<int> sources;
  std::vector<int> destinations;
  std::vector<Origin> origins;
  for (int other = 0; other < size(); ++other) {
    for (const int edge : {0, 1}) {
      if (other < rank()) {
        sources.push_back(other);
        origins.push_back({other, 2 * (rank() - other - 1) + edge});
      } else if (other > rank()) {
        destinations.push_back(other);
      }
    }
  }
  const auto out_degree = static_cast<int>(destinations.size());
  MPI_Comm graph = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, static_cast<int>(sources.size()), sources.data(),
                                 MPI_UNWEIGHTED, out_degree, destinations.data(), MPI_UNWEIGHTED,
                                 MPI_INFO_NULL, 0, &graph);
  check_all(graph, out_degree, origins);
}

}  // namespace
}  // namespace weft::test
