// What Weft asks of the driver, and what it does when the driver fails. Needs the fake driver.
#include <cstdlib>
#include <string>
#include <string_view>

#include "mpi/device_traffic.hpp"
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
        "cuIpcGetMemHandle", "cuIpcOpenMemHandle_v2", "cuMemAlloc_v2", "cuMemHostRegister_v2"}) {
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
