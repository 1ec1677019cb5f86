// Four ranks that each see different GPUs. The last sees none, and with a real driver that is the
// only difference.
#include <array>
#include <cstdlib>
#include <string>

#include "mpi/device/device_traffic.hpp"
#include "support/cuda.hpp"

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

// Rank 2 reads a window of rank 0, whose GPU it does not see. Returns the bytes that rank 2 has
// moved straight from that GPU to its own.
std::size_t get_from_hidden_gpu(MemoryKind kind) {
  Memory memory{kind_here(kind), large_bytes};
  if (rank() == 0) {
    memory.fill(1);
  }
  const int count = count_of(large_bytes);
  const std::size_t before = fake_driver()->bytes_between(0, 1);
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(memory.data(), count, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  if (rank() == 2) {
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Get(memory.data(), count, MPI_BYTE, 0, 0, count, MPI_BYTE, window);
    MPI_Win_unlock(0, window);
    CHECK(memory.mismatch(1) == "");
  }
  MPI_Win_free(&window);
  return fake_driver()->bytes_between(0, 1) - before;
}

TEST_CASE("a rank maps the memory of a GPU that is hidden from it", "[fake_driver]") {
  const std::size_t moved =
      get_from_hidden_gpu(GENERATE(MemoryKind::device, MemoryKind::vmm_exportable));
  CHECK((rank() != 2 || moved == large_bytes));
}

TEST_CASE("a hidden GPU whose handle has failed to open is not tried again", "[fake_driver]") {
  const char* const open = "cuIpcOpenMemHandle_v2";
  const std::size_t before = fake_driver()->calls(open);
  fake_driver()->fail_call(open, rank() == 2 ? 1 : 0, CUDA_ERROR_INVALID_DEVICE);
  get_from_hidden_gpu(MemoryKind::device);
  get_from_hidden_gpu(MemoryKind::device);
  CHECK((rank() != 2 || fake_driver()->calls(open) == before + 1));
}

}  // namespace
}  // namespace weft::test
