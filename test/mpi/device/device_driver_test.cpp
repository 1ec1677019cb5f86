// What Weft asks of the driver, and what it does when the driver fails. Needs the mock driver.
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>

#include "mpi/device/device_traffic.hpp"
#include "support/cuda.hpp"

namespace weft::test {
namespace {

using enum MemoryKind;
using fake_cuda::Link;

bool is_set_to(const char* variable, std::string_view value) {
  const char* text = std::getenv(variable);
  return text != nullptr && text == value;
}

std::size_t sum_over_ranks(std::size_t value) {
  std::uint64_t sum = value;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  return sum;
}

void check_error_mentions(int code, const char* words) {
  const std::string text = error_text(code);
  CAPTURE(text);
  CHECK(text.find(words) != std::string::npos);
}

// Rank 0 sends to rank 1.
int send_or_receive(const Memory& buffer) {
  const int count = count_of(buffer.size());
  return rank() == 0
             ? MPI_Send(buffer.data(), count, MPI_BYTE, 1, 0, MPI_COMM_WORLD)
             : MPI_Recv(buffer.data(), count, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

Memory message_buffer(MemoryKind kind, std::size_t bytes) {
  Memory buffer = own_memory(kind, bytes);
  if (rank() == 0) {
    buffer.fill(bytes);
  }
  return buffer;
}

TEST_CASE("a large device message takes one copy on the GPU, and its mapping is kept if allowed") {
  REQUIRE(size() == 2);
  fake_cuda::Control& fake = *fake_driver();
  const Memory buffer = message_buffer(device, large_bytes);
  constexpr std::size_t messages = 6;
  for (std::size_t message = 0; message < messages; ++message) {
    send_or_receive(buffer);
    if (is_set_to("WEFT_GPU_IPC_CACHE_LIMIT", "0")) {
      CHECK(fake.open_mappings() == 0);
    }
  }
  const std::size_t opened = sum_over_ranks(fake.calls("cuIpcOpenMemHandle_v2"));
  const std::size_t copies = sum_over_ranks(fake.calls("cuLaunchKernel") +
                                            fake.bytes_moved(Link::within_device) / large_bytes);
  const std::size_t downloads = sum_over_ranks(fake.bytes_moved(Link::to_host)) / large_bytes;
  CHECK(buffer.mismatch(large_bytes) == "");
  if (is_set_to("WEFT_GPU_IPC", "0")) {
    CHECK(opened == 0);
    CHECK(downloads == messages);
    return;
  }
  CHECK(copies == messages);
  CHECK(downloads == 0);
  if (is_set_to("WEFT_GPU_IPC_CACHE_LIMIT", "0")) {
    CHECK(opened == messages);
  } else {
    CHECK(opened <= 2);
  }
}

bool maps_small_data() {
  return !is_set_to("WEFT_GPU_IPC", "0") && !is_set_to("WEFT_GPU_IPC_CACHE_LIMIT", "0");
}

TEST_CASE("between concurrent ranks, a waiting receiver copies a small message from its source") {
  fake_cuda::Control& fake = *fake_driver();
  const Memory buffer = message_buffer(device, 100);
  const bool expected = maps_small_data() && is_set_to("WEFT_GPU_REGIME", "concurrent");
  bool seen = false;
  for (int round = 0; round < (expected ? 2000 : 30) && !seen; ++round) {
    const std::size_t before = fake.bytes_moved(Link::to_host);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank() == 0) {
      MPI_Isend(buffer.data(), 100, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
      usleep(1000);  // The direct copy stays possible until the next round of progress.
    } else {
      MPI_Irecv(buffer.data(), 100, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    seen = sum_over_ranks(fake.bytes_moved(Link::to_host) - before) == 0;
  }
  CHECK(seen == expected);
  CHECK(buffer.mismatch(100) == "");
}

TEST_CASE("messages that are matched together share kernels") {
  constexpr int messages = 30;
  constexpr int bytes = 300 * base::kibibyte;
  const Memory buffer = message_buffer(device, std::size_t{messages} * bytes);
  const std::size_t before = fake_driver()->calls("cuLaunchKernel");
  std::array<MPI_Request, messages> requests{};
  for (std::size_t index = 0; rank() == 0 && index < messages; ++index) {
    MPI_Isend(buffer.data() + index * bytes, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD,
              &requests[index]);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (std::size_t index = 0; rank() == 1 && index < messages; ++index) {
    MPI_Irecv(buffer.data() + index * bytes, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
              &requests[index]);
  }
  MPI_Waitall(messages, requests.data(), MPI_STATUSES_IGNORE);
  if (rank() == 1) {
    CHECK(fake_driver()->calls("cuLaunchKernel") - before < messages);
  }
  CHECK(buffer.mismatch(buffer.size()) == "");
}

TEST_CASE("small data in a buffer that is used once is never mapped") {
  fake_cuda::Control& fake = *fake_driver();
  const std::size_t before = fake.calls("cuIpcGetMemHandle");
  for (int round = 0; round < 30; ++round) {
    const Memory buffer = message_buffer(device, 8);
    send_or_receive(buffer);
    CHECK(buffer.mismatch(8) == "");
    MPI_Allreduce(MPI_IN_PLACE, buffer.data(), 2, MPI_INT, MPI_BAND, MPI_COMM_WORLD);
  }
  CHECK(fake.calls("cuIpcGetMemHandle") == before);
}

TEST_CASE("a small allreduce on buffers in regular use is one kernel, also between host calls") {
  fake_cuda::Control& fake = *fake_driver();
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const Memory buffer = message_buffer(device, 8);
  const auto launches_in = [&](int rounds) {
    const std::size_t before = fake.calls("cuLaunchKernel");
    for (int round = 0; round < rounds; ++round) {
      MPI_Allreduce(MPI_IN_PLACE, buffer.data(), 2, MPI_INT, MPI_BOR, comm);
      int on_host = 1;
      MPI_Allreduce(MPI_IN_PLACE, &on_host, 1, MPI_INT, MPI_SUM, comm);
      CHECK(on_host == size());
    }
    return sum_over_ranks(fake.calls("cuLaunchKernel") - before);
  };
  launches_in(20);
  CHECK(launches_in(10) == (maps_small_data() ? 10 : 0));
  MPI_Comm_free(&comm);
}

// Returns whether the rank with the failure reported an error.
bool check_transfer_with_failure(const char* function, int failing_rank, MemoryKind kind,
                                 std::size_t bytes) {
  const Memory buffer = message_buffer(kind, bytes);
  fake_driver()->fail_call(function, rank() == failing_rank ? 1 : 0, CUDA_ERROR_UNKNOWN);
  const int result = send_or_receive(buffer);
  const std::size_t errors = sum_over_ranks(result == MPI_SUCCESS ? 0 : 1);
  fake_driver()->fail_call(function, 0, CUDA_SUCCESS);

  // Where there is another way for the data, no error is fine too.
  if (result == MPI_SUCCESS) {
    CHECK(buffer.mismatch(bytes) == "");
  } else if (rank() == failing_rank || errors == 1) {
    check_error_mentions(result, function);
  }
  CHECK(send_or_receive(buffer) == MPI_SUCCESS);
  CHECK(buffer.mismatch(bytes) == "");
  return errors != 0;
}

TEST_CASE("a failed CUDA call gives an error that names it, or the right data, and never a hang") {
  const ErrorsReturn errors_return;
  int errors = 0;
  for (const char* function :
       {"cuMemcpyAsync", "cuMemcpy2DAsync_v2", "cuStreamWriteValue32_v2", "cuStreamBatchMemOp_v2",
        "cuIpcGetMemHandle", "cuIpcOpenMemHandle_v2", "cuMemAlloc_v2", "cuMemHostRegister_v2",
        "cuLaunchKernel"}) {
    for (const std::size_t bytes : {std::size_t{8}, 10 * base::kibibyte, large_bytes}) {
      for (const MemoryKind kind : {device, pool}) {
        for (const int failing_rank : {0, 1}) {
          INFO(function << " fails in rank " << failing_rank << ": " << bytes << " " << kind);
          errors += check_transfer_with_failure(function, failing_rank, kind, bytes) ? 1 : 0;
        }
      }
    }
  }
  CHECK(errors != 0);
}

const bool ipc_tag_is_declared =
    select_only_if("[ipc]", [] { return !is_set_to("WEFT_GPU_IPC", "0"); });

TEST_CASE("a window that could not be mapped at first is mapped later", "[ipc]") {
  fake_cuda::Control& fake = *fake_driver();
  const Memory buffer = message_buffer(device, large_bytes);
  const int count = count_of(large_bytes);
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(buffer.data(), count, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  const auto put = [&] {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Put(buffer.data(), count, MPI_BYTE, 1, 0, count, MPI_BYTE, window);
    MPI_Win_unlock(1, window);
  };
  if (rank() == 0) {
    fake.fail_call("cuIpcOpenMemHandle_v2", 1, CUDA_ERROR_OUT_OF_MEMORY);
    put();
    std::this_thread::sleep_for(std::chrono::milliseconds{1100});
    const std::size_t earlier_opens = fake.calls("cuIpcOpenMemHandle_v2");
    put();
    CHECK(fake.calls("cuIpcOpenMemHandle_v2") == earlier_opens + 1);
    CHECK(fake.open_mappings() != 0);
  }
  MPI_Win_free(&window);
  CHECK(buffer.mismatch(large_bytes) == "");
}

TEST_CASE("a sticky fault ends a transfer in both ranks, and a reset cures it") {
  const ErrorsReturn errors_return;
  const int failing_rank = GENERATE(0, 1);
  const std::size_t bytes = GENERATE(8, 10 * base::kibibyte, large_bytes);
  CAPTURE(failing_rank, bytes);
  {
    const Memory buffer = message_buffer(pool, bytes);
    send_or_receive(buffer);
    if (rank() == failing_rank) {
      fake_driver()->inject_sticky_fault(own_device());
    }
    const int result = send_or_receive(buffer);

    // The receiver cannot have the data; the sender may be done before anyone knows.
    if (rank() == 1) {
      CHECK(result != MPI_SUCCESS);
    }
    if (rank() == failing_rank && result != MPI_SUCCESS) {
      check_error_mentions(result, "CUDA_ERROR_ILLEGAL_ADDRESS");
    }
    MPI_Barrier(MPI_COMM_WORLD);
    reset_device(own_device());
  }
  check_traffic(device, own_device());
}

}  // namespace
}  // namespace weft::test
