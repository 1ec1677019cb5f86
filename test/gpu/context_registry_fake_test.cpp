// gpu, in conditions that only the fake driver can make. There are four devices.
#include "gpu/child.hpp"
#include "gpu/driver_helpers.hpp"
#include "gpu/fixture.hpp"
#include "support/catch.hpp"

namespace weft::test {
namespace {

template <class Function>
base::Error error_of(Function function) {
  try {
    function();
  } catch (const base::Error& error) {
    return error;
  }
  return {MPI_SUCCESS, "nothing failed"};
}

TEST_CASE("each device has a context of its own, which reaches its peers only") {
  std::vector<Memory> buffers;
  std::vector<const gpu::Context*> contexts;
  GpuFixture weft;
  for (int device = 0; device < 3; ++device) {
    const MemoryKind kind = device == 1 ? MemoryKind::vmm : MemoryKind::device;
    const Memory& memory = buffers.emplace_back(kind, 100, Placement{.device = device});
    contexts.push_back(&weft.context_of(memory.data()));
    CHECK(contexts.back()->device() == device);
    CHECK(weft.round_trip(memory.data(), memory.size(), device) == "");
  }
  CHECK(contexts[0]->can_reach(contexts[0]->uuid()));
  CHECK(contexts[0]->can_reach(contexts[1]->uuid()));
  CHECK_FALSE(contexts[0]->can_reach(contexts[2]->uuid()));
  CHECK_FALSE(contexts[0]->sees(gpu::cu::Uuid{}));
  CHECK(contexts[0]->can_reach(gpu::cu::Uuid{}));
}

TEST_CASE("a GPU that orders remote writes only for itself has them flushed") {
  const Memory memory{MemoryKind::device, 8};
  GpuFixture weft;
  const std::size_t before = fake_driver()->calls("cuFlushGPUDirectRDMAWrites");
  weft.context_of(memory.data()).flush_remote_writes();
  CHECK(fake_driver()->calls("cuFlushGPUDirectRDMAWrites") == before + 1);
}

TEST_CASE("a CUDA failure becomes an error that names the call, and the next attempt works") {
  const char* function =
      GENERATE("cuMemHostRegister_v2", "cuStreamCreateWithPriority", "cuCtxPushCurrent_v2",
               "cuMemcpy2DAsync_v2", "cuMemcpyAsync", "cuStreamWriteValue32_v2");
  CAPTURE(function);
  const Memory memory{MemoryKind::device, 1000};
  GpuFixture weft;
  fake_driver()->fail_call(function, 1, CUDA_ERROR_UNKNOWN);
  const std::string cause =
      error_of([&] { weft.round_trip(memory.data(), memory.size(), 1); }).what();
  CAPTURE(cause);
  CHECK(mentions(cause, function));
  CHECK(mentions(cause, "CUDA_ERROR_UNKNOWN"));
  CHECK(weft.round_trip(memory.data(), memory.size(), 2) == "");
}

TEST_CASE("once a GPU is in use, a failed pointer query is an error and not host memory") {
  const Memory memory{MemoryKind::device, 8};
  GpuFixture weft;
  weft.context_of(memory.data());
  fake_driver()->fail_call("cuPointerGetAttributes", 1, CUDA_ERROR_UNKNOWN);
  CHECK(
      mentions(error_of([&] { weft.context_of(memory.data()); }).what(), "cuPointerGetAttributes"));
}

TEST_CASE("a wait for a stream ends in an error after a sticky fault or a reset") {
  const OnDevice scope{3};
  std::byte* address = byte_pointer(allocate(100));
  GpuFixture weft;
  gpu::Stream& stream = weft.context_of(address).stream(gpu::StreamKind::on_device);
  const PausedStreams paused;
  base::Completion completion;
  const gpu::Block pinned = stream.context().pinned_block(sizeof(gpu::Flag));
  gpu::Flag& flag = *new (pinned.get()) gpu::Flag{0};
  weft.scheduler.start(stream.finish_and_set(flag, 1), completion);

  fake_driver()->inject_sticky_fault(3);
  const bool reset = GENERATE(false, true);
  if (reset) {
    reset_device(3);
  }
  while (!completion.done()) {
    weft.scheduler.run(base::Thread::user);
  }
  CHECK(mentions(error_of([&] { completion.throw_if_failed(); }).what(),
                 reset ? "reset" : "cuStreamQuery failed with CUDA_ERROR_ILLEGAL_ADDRESS"));
  reset_device(3);
}

TEST_CASE("a full GPU gets no kernels") {
  const Memory memory{MemoryKind::device, 100};
  CHECK(GpuFixture{}.context_of(memory.data()).has_kernels());
  const FullGpu full{0};
  CHECK_FALSE(GpuFixture{}.context_of(memory.data()).has_kernels());
}

TEST_CASE("kernels that fail to load are not tried again, and data still moves") {
  const char* function = GENERATE("cuModuleLoadData", "cuModuleGetFunction");
  const Memory memory{MemoryKind::device, 1000};
  GpuFixture weft;
  fake_driver()->fail_call(function, 1, CUDA_ERROR_NO_BINARY_FOR_GPU);
  CHECK(weft.round_trip(memory.data(), memory.size(), 1) == "");
  const gpu::Context& context = weft.context_of(memory.data());
  CHECK_FALSE(context.has_kernels());
  CHECK(static_cast<int>(context.kernel_failure()) == CUDA_ERROR_NO_BINARY_FOR_GPU);
}

TEST_CASE("child: look at a host buffer in a context", "[.]") {
  const OnDevice scope{2};
  GpuFixture weft;
  const std::size_t loads = fake_driver()->calls("cuModuleLoadData");
  CHECK(weft.gpu_contexts.context_of(&loads) == nullptr);
  CHECK(fake_driver()->calls("cuModuleLoadData") == loads + 1);
  unsigned flags = 0;
  CUDA(cuCtxGetFlags)(&flags);
  CHECK(flags == 0);
}

// In a child, because no context counts as idle in a process that has captured a graph.
TEST_CASE("a host buffer loads the kernels of the current context, and leaves its flags alone") {
  CHECK(Child{"child: look at a host buffer in a context"}.failure() == "");
}

TEST_CASE("large idle blocks are freed by a sweep") {
  constexpr std::size_t bytes = 64 * base::mebibyte;
  const Memory memory{MemoryKind::device, 100};
  GpuFixture weft;
  gpu::Context& context = weft.context_of(memory.data());
  const std::size_t before = fake_driver()->bytes_held(0);
  CHECK(context.device_block(bytes) != nullptr);
  CHECK(fake_driver()->bytes_held(0) == before + bytes);
  while (weft.gpu_contexts.sweeper().has_clients()) {
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
    weft.gpu_contexts.sweeper().run();
  }
  CHECK(fake_driver()->bytes_held(0) == before);
}

TEST_CASE("host memory that only one GPU can access is served by that GPU") {
  const Memory memory{MemoryKind::vmm_on_host, 1000, {.device = 2}};
  GpuFixture weft;
  CHECK(weft.context_of(memory.data()).device() == 2);
}

TEST_CASE("everything taken from the driver is given back at the end") {
  const Memory memory{MemoryKind::pool, 100};
  fake_cuda::Control& fake = *fake_driver();
  const auto outstanding = [&] {
    return std::vector{
        fake.bytes_held(0), fake.calls("cuMemHostRegister_v2") - fake.calls("cuMemHostUnregister"),
        fake.calls("cuStreamCreateWithPriority") - fake.calls("cuStreamDestroy_v2"),
        fake.calls("cuDevicePrimaryCtxRetain") - fake.calls("cuDevicePrimaryCtxRelease_v2")};
  };
  const auto before = outstanding();
  {
    GpuFixture weft;
    for (const std::size_t bytes : {std::size_t{100}, 8 * base::mebibyte}) {
      CHECK(weft.context_of(memory.data()).device_block(bytes) != nullptr);
      CHECK(weft.context_of(memory.data()).pinned_block(bytes) != nullptr);
    }
    CHECK(outstanding() != before);
  }
  CHECK(outstanding() == before);
}

}  // namespace
}  // namespace weft::test
