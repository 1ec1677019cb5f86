// With a GPU for each rank, a large collective uses every link between the GPUs at once, and
// carries nothing over one twice. Needs the mock driver, which counts the bytes.
#include <array>
#include <cstdint>
#include <functional>

#include "mpi/device/device_traffic.hpp"

namespace weft::test {
namespace {

constexpr int gpus = 8;

// A rank's block, or its chunk of the data.
constexpr int share_words = 64 * 1024;
constexpr std::uint64_t share_bytes = share_words * sizeof(std::uint32_t);

// By the GPU that the bytes leave, and then the one that they reach.
using Traffic = std::array<std::array<std::uint64_t, gpus>, gpus>;

std::size_t bytes_to_host() {
  return fake_driver()->bytes_moved(fake_cuda::Link::to_host);
}

// Over all ranks. The collective is given a buffer to send and one to receive, of eight chunks.
Traffic traffic_of(const std::function<void(void* from, void* to)>& collective) {
  REQUIRE(size() == gpus);
  REQUIRE(device_count() == gpus);
  const Memory from = own_memory(MemoryKind::device, gpus * share_bytes);
  const Memory to = own_memory(MemoryKind::device, gpus * share_bytes);
  Traffic traffic{};
  const auto add_counts = [&](int sign) {
    for (int source = 0; source < gpus; ++source) {
      for (int sink = 0; sink < gpus; ++sink) {
        traffic[source][sink] += sign * fake_driver()->bytes_between(source, sink);
      }
    }
  };
  const std::size_t downloaded = bytes_to_host();
  add_counts(-1);
  collective(from.data(), to.data());
  MPI_Barrier(MPI_COMM_WORLD);
  add_counts(1);
  CHECK(bytes_to_host() - downloaded < share_bytes / 100);
  MPI_Allreduce(MPI_IN_PLACE, traffic.data(), gpus * gpus, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  return traffic;
}

Traffic on_every_link(std::uint64_t bytes) {
  Traffic traffic{};
  for (int source = 0; source < gpus; ++source) {
    traffic[source].fill(bytes);
    traffic[source][source] = 0;
  }
  return traffic;
}

TEST_CASE("an allreduce takes a chunk over each link to be reduced, and one back") {
  CHECK(traffic_of([](void* from, void* to) {
          MPI_Allreduce(from, to, gpus * share_words, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
        }) == on_every_link(2 * share_bytes));
}

TEST_CASE("a reduce-scatter takes a block over each link") {
  CHECK(traffic_of([](void* from, void* to) {
          MPI_Reduce_scatter_block(from, to, share_words, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
        }) == on_every_link(share_bytes));
  CHECK(traffic_of([](void* from, void* to) {
          const std::vector counts(gpus, share_words);
          MPI_Reduce_scatter(from, to, counts.data(), MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
        }) == on_every_link(share_bytes));
}

TEST_CASE("an allgather and an alltoall take a block over each link") {
  for (const auto collective : {MPI_Allgather, MPI_Alltoall}) {
    CHECK(traffic_of([&](void* from, void* to) {
            collective(from, share_words, MPI_UINT32_T, to, share_words, MPI_UINT32_T,
                       MPI_COMM_WORLD);
          }) == on_every_link(share_bytes));
  }
}

TEST_CASE("a broadcast leaves its root once, and takes a seventh over each link from there on") {
  constexpr int root = 3;
  Traffic expected = on_every_link(share_bytes);
  for (auto& leaving : expected) {
    leaving[root] = 0;
  }
  CHECK(traffic_of([](void* data, void* /*unused*/) {
          MPI_Bcast(data, (gpus - 1) * share_words, MPI_UINT32_T, root, MPI_COMM_WORLD);
        }) == expected);
}

}  // namespace
}  // namespace weft::test
