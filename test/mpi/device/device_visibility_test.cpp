// Four ranks that each see different GPUs. The last sees none, and with a real driver that is the
// only difference.
#include <array>
#include <cstdlib>
#include <string>

#include "mpi/device/device_traffic.hpp"

namespace weft::test {
namespace {

constexpr int rank_without_gpu = 3;

// Rank 1 numbers the GPUs the other way round. Rank 0 sees rank 2's GPU, but not the reverse.
void choose_visible_devices() {
  constexpr std::array lists{"0,1", "1,0", "1", ""};
  const char* rank_text = std::getenv("OMPI_COMM_WORLD_RANK");
  const int own_rank = std::stoi(rank_text == nullptr ? "0" : rank_text);
  if (fake_driver() != nullptr || own_rank == rank_without_gpu) {
    setenv("FAKE_CUDA_DEVICES", "2", 1);
    setenv("CUDA_VISIBLE_DEVICES", lists.at(own_rank), 1);
  }
}

const bool hides_devices = configure({.before_init = choose_visible_devices});

MemoryKind kind_here(MemoryKind wanted) {
  return rank() == rank_without_gpu ? MemoryKind::host : wanted;
}

TEST_CASE("the last rank has no GPU, though it has the driver") {
  REQUIRE(size() == 4);
  if (rank() == rank_without_gpu) {
    CHECK_THROWS(use_device(0));
  } else {
    CHECK(device_count() != 0);
  }
}

TEST_CASE("every group of ranks can exchange and reduce, whatever each sees of the others' GPUs") {
  const MemoryKind kind = kind_here(GENERATE(MemoryKind::device, MemoryKind::vmm));
  for (const unsigned members : {0b1111, 0b0111, 0b0011, 0b0101, 0b0110, 0b1001}) {
    CAPTURE(members);
    const bool is_member = ((members >> static_cast<unsigned>(rank())) & 1U) != 0;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, is_member ? 0 : MPI_UNDEFINED, 0, &comm);
    if (is_member) {
      check_traffic(kind, 0, comm);
      MPI_Comm_free(&comm);
    }
  }
}

}  // namespace
}  // namespace weft::test
