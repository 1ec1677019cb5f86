// cuMemcpy and cuMemset need no synchronisation before MPI, whatever the program does to its
// context.
#include <algorithm>
#include <array>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "mpi/device/device_traffic.hpp"
#include "support/cuda.hpp"

namespace weft::test {
namespace {

using enum MemoryKind;

constexpr std::size_t bytes = 64 * base::kibibyte;

// What cudaSetDeviceFlags does: it replaces all the flags.
void set_device_flags() {
  CUDA(cuDevicePrimaryCtxSetFlags)(own_device(), CU_CTX_SCHED_BLOCKING_SYNC);
}

// Makes the default stream's next work late, as it always is on the mock driver.
void delay_default_stream() {
  if (fake_driver() == nullptr) {
    const CUhostFn pause = [](void*) {
      std::this_thread::sleep_for(std::chrono::milliseconds{50});
    };
    CUDA(cuLaunchHostFunc)(nullptr, pause, nullptr);
  }
}

void set_late(const std::byte* address, int value) {
  delay_default_stream();
  CUDA(cuMemsetD8)(device_pointer(address), value, bytes);
}

std::vector<std::byte> filled_with(int value, std::size_t count = bytes) {
  std::vector filled(count, static_cast<std::byte>(value));
  return filled;
}

// Host memory receives, so that only the sender's ordering is tested.
std::string mismatch_of_shift(const std::byte* from, int expected) {
  std::vector<std::byte> to(bytes);
  shift(from, to.data(), bytes);
  return mismatch(to, filled_with(expected));
}

TEST_CASE("a copy or a memset after the device's flags have been set is seen by a send") {
  const MemoryKind kind = GENERATE(device, managed, pool, vmm);
  const bool is_known = GENERATE(false, true);
  CAPTURE(kind, is_known);
  check_traffic(device, own_device());
  const Memory from = own_memory(kind, bytes);
  Memory twos = own_memory(device, bytes);
  twos.write(filled_with(2));
  const OnDevice scope{own_device()};
  if (is_known) {
    CHECK(mismatch_of_shift(from.data(), std::to_integer<int>(Memory::blank)) == "");
  }

  set_device_flags();
  delay_default_stream();
  CUDA(cuMemcpy)(device_pointer(from.data()), device_pointer(twos.data()), bytes);
  CHECK(mismatch_of_shift(from.data(), 2) == "");

  set_device_flags();
  set_late(from.data(), 3);
  CHECK(mismatch_of_shift(from.data(), 3) == "");
}

TEST_CASE("the same is seen by a persistent or partitioned send that was made earlier") {
  const Memory from = own_memory(GENERATE(device, vmm), bytes);
  std::vector<std::byte> to(bytes);
  const OnDevice scope{own_device()};
  std::array<MPI_Request, 2> requests{};
  auto& [send, receive] = requests;
  const int count = count_of(bytes);
  SECTION("persistent") {
    MPI_Send_init(from.data(), count, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &send);
    MPI_Recv_init(to.data(), count, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD, &receive);
    set_device_flags();
    set_late(from.data(), 4);
    MPI_Startall(2, requests.data());
  }
  SECTION("partitioned") {
    MPI_Psend_init(from.data(), 1, count, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &send);
    MPI_Precv_init(to.data(), 1, count, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &receive);
    MPI_Startall(2, requests.data());
    set_device_flags();
    set_late(from.data(), 4);
    MPI_Pready(0, send);
  }
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  CHECK(mismatch(to, filled_with(4)) == "");
  MPI_Request_free(&send);
  MPI_Request_free(&receive);
}

TEST_CASE("the same is seen by a get from a window that was made earlier") {
  const Memory exposed = own_memory(GENERATE(device, vmm), bytes);
  std::vector<std::byte> to(bytes);
  const OnDevice scope{own_device()};
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(exposed.data(), bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  set_device_flags();
  set_late(exposed.data(), 5);
  MPI_Win_fence(0, window);
  MPI_Get(to.data(), count_of(bytes), MPI_BYTE, next_rank(), 0, count_of(bytes), MPI_BYTE, window);
  MPI_Win_fence(0, window);
  CHECK(mismatch(to, filled_with(5)) == "");
  MPI_Win_free(&window);
}

TEST_CASE("a memset that another context makes is seen by a send") {
  const Memory from = own_memory(device, bytes);
  CHECK(mismatch_of_shift(from.data(), std::to_integer<int>(Memory::blank)) == "");
  const OwnContext context{own_device()};
  for (const int value : {6, 7}) {
    set_late(from.data(), value);
    CHECK(mismatch_of_shift(from.data(), value) == "");
  }
}

TEST_CASE("a memset of any allocation that a buffer spans is seen by a send") {
  const std::array parts{own_memory(device, bytes), own_memory(device, bytes)};
  const OnDevice scope{own_device()};
  const auto [lower, upper] = std::minmax({parts[0].data(), parts[1].data()});
  const std::array addresses{reinterpret_cast<MPI_Aint>(lower), reinterpret_cast<MPI_Aint>(upper)};
  MPI_Datatype both = MPI_DATATYPE_NULL;
  MPI_Type_create_hindexed_block(2, count_of(bytes), addresses.data(), MPI_BYTE, &both);
  MPI_Type_commit(&both);
  std::vector<std::byte> to(2 * bytes);
  for (const int value : {8, 9}) {
    set_device_flags();
    set_late(lower, value);
    set_late(upper, value);
    MPI_Sendrecv(MPI_BOTTOM, 1, both, next_rank(), 0, to.data(), count_of(to.size()), MPI_BYTE,
                 previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(mismatch(to, filled_with(value, to.size())) == "");
  }
  MPI_Type_free(&both);
}

}  // namespace
}  // namespace weft::test
