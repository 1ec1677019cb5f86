// The fake driver is strict about streams, copies, kernels and graph capture.
#include <array>
#include <atomic>
#include <thread>

#include "gpu/child.hpp"
#include "gpu/driver_helpers.hpp"
#include "gpu/engine/command_queue.hpp"
#include "support/catch.hpp"

namespace weft::test {
namespace {

constexpr std::size_t bytes = 64;

CUresult copy_async(const void* to, const void* from, std::size_t count, const UserStream& stream) {
  return CUDA(cuMemcpyAsync)
      .attempt(device_pointer(to), device_pointer(from), count, stream.handle());
}

CUresult write_value(const void* to, std::uint32_t value, const UserStream& stream) {
  return CUDA(cuStreamWriteValue32).attempt(stream.handle(), device_pointer(to), value, 0);
}

// What a stream that does not wait for the legacy stream sees.
std::byte first_byte_seen_aside(CUdeviceptr address) {
  const UserStream stream;
  void* pinned = nullptr;
  CUDA(cuMemAllocHost)(&pinned, 1);
  REQUIRE(copy_async(pinned, byte_pointer(address), 1, stream) == CUDA_SUCCESS);
  CUDA(cuStreamSynchronize)(stream.handle());
  return *static_cast<std::byte*>(pinned);
}

void run_copy_kernel(std::byte* to, const std::byte* from, std::size_t count) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUDA(cuModuleLoadData)(&module, "image");
  CUDA(cuModuleGetFunction)(&function, module, "weft_worker");
  const auto ring = std::make_unique<gpu::HostRing>();
  gpu::CommandQueue queue{*ring, 1, [&](gpu::WorkerArguments& worker) {
                            std::array<void*, 1> arguments{&worker};
                            CUDA(cuLaunchKernel)
                            (function, 2, 1, 1, gpu::worker_threads, 1, 1, 0, nullptr,
                             arguments.data(), nullptr);
                          }};
  gpu::CommandQueue::Ticket ticket;
  gpu::Step step{.bytes = count, .operands = {const_cast<std::byte*>(from), to}};
  queue.submit(step, ticket);
  queue.flush();
  CUDA(cuCtxSynchronize)();
  CUDA(cuModuleUnload)(module);
}

TEST_CASE("the fake's streams work after the call, in order, and without being asked again") {
  const OnDevice scope{0};
  const UserStream stream;
  Memory source{MemoryKind::pinned, bytes};
  const Memory middle{MemoryKind::device, bytes};
  const Memory result{MemoryKind::pinned, bytes};
  const Memory flag = Memory::holding(MemoryKind::pinned, std::vector<std::uint32_t>{0});
  const std::size_t uploaded = fake_driver()->bytes_moved(fake_cuda::Link::to_device);
  {
    const PausedStreams paused;
    REQUIRE(copy_async(middle.data(), source.data(), bytes, stream) == CUDA_SUCCESS);
    REQUIRE(copy_async(result.data(), middle.data(), bytes, stream) == CUDA_SUCCESS);
    REQUIRE(write_value(flag.data(), 7, stream) == CUDA_SUCCESS);
    CHECK(CUDA(cuStreamQuery).attempt(stream.handle()) == CUDA_ERROR_NOT_READY);
    source.fill(1);
  }
  while (reinterpret_cast<std::atomic<std::uint32_t>*>(flag.data())->load() != 7) {
    std::this_thread::yield();
  }
  CHECK(mismatch({result.data(), bytes}, pattern(1, bytes)) == "");
  CHECK(fake_driver()->bytes_moved(fake_cuda::Link::to_device) == uploaded + bytes);
}

TEST_CASE("the fake keeps no order between streams") {
  const OnDevice scope{0};
  const std::array<UserStream, 2> streams;
  const Memory word{MemoryKind::pinned, sizeof(std::uint32_t)};
  const PausedStreams paused;
  REQUIRE(write_value(word.data(), 1, streams[0]) == CUDA_SUCCESS);
  REQUIRE(write_value(word.data(), 2, streams[1]) == CUDA_SUCCESS);
  CUDA(cuStreamSynchronize)(streams[1].handle());
  CUDA(cuStreamSynchronize)(streams[0].handle());
  CHECK(word.read<std::uint32_t>()[0] == 1);
}

TEST_CASE("the fake's cuMemcpy and cuMemset return early, unless they are told not to") {
  REQUIRE(device_count() != 0);
  const OwnContext context{0};
  const CUdeviceptr address = allocate(bytes);
  const PausedStreams paused;
  const std::byte value{42};
  const bool by_memset = GENERATE(false, true);
  const auto store = [&] {
    by_memset ? CUDA(cuMemsetD8)(address, 42, 1) : CUDA(cuMemcpyHtoD)(address, &value, 1);
  };

  SECTION("by default, until the legacy stream is synchronised") {
    store();
    CHECK(first_byte_seen_aside(address) != value);
    CUDA(cuStreamSynchronize)(nullptr);
  }
  SECTION("with the flag on the context") {
    CUDA(cuCtxSetFlags)(CU_CTX_SYNC_MEMOPS);
    store();
  }
  SECTION("with the flag on the allocation") {
    const unsigned on = 1;
    CUDA(cuPointerSetAttribute)(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address);
    store();
  }
  CHECK(first_byte_seen_aside(address) == value);
}

TEST_CASE("child: an old driver under MPS", "[.]") {
  REQUIRE(device_count() != 0);
  int mps = 0;
  CUDA(cuDeviceGetAttribute).attempt(&mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 0);
  ChildSocket::to_parent().send(std::array{mps != 0, find_in_driver("cuCtxSetFlags") != nullptr});
}

TEST_CASE("the fake can report MPS, or lack what an old driver lacks") {
  using Answers = std::array<bool, 2>;
  const Child recent{"child: an old driver under MPS", {"FAKE_CUDA_MPS=1"}};
  CHECK(recent.child_socket().receive<Answers>() == Answers{true, true});
  const Child old{"child: an old driver under MPS", {"FAKE_CUDA_MPS=1", "FAKE_CUDA_OLD_DRIVER=1"}};
  CHECK(old.child_socket().receive<Answers>() == Answers{false, false});
}

TEST_CASE("the fake refuses copies and writes that leave an allocation or use the wrong memory") {
  const OnDevice scope{0};
  const UserStream stream;
  const Memory pageable{MemoryKind::host, bytes};
  const Memory pinned{MemoryKind::pinned, base::mebibyte};
  const Memory managed{MemoryKind::managed, bytes};
  std::byte* device = byte_pointer(allocate(bytes));

  CHECK(copy_async(device, pinned.data(), bytes, stream) == CUDA_SUCCESS);
  CHECK(copy_async(device, pinned.data(), bytes + 1, stream) == CUDA_ERROR_INVALID_VALUE);
  CHECK(copy_async(device - 1, pinned.data(), 1, stream) == CUDA_ERROR_INVALID_VALUE);
  CHECK(copy_async(device, pageable.data(), bytes, stream) == CUDA_ERROR_INVALID_VALUE);
  CHECK(write_value(device + 2, 0, stream) == CUDA_ERROR_INVALID_VALUE);
  CHECK(write_value(pageable.data(), 0, stream) == CUDA_ERROR_INVALID_VALUE);
  CHECK(write_value(managed.data(), 0, stream) == CUDA_ERROR_INVALID_VALUE);

  const auto copy_two_rows = [&](std::size_t width, std::size_t pitch) {
    const CUDA_MEMCPY2D rows{.srcMemoryType = CU_MEMORYTYPE_HOST,
                             .srcHost = pinned.data(),
                             .srcPitch = pitch,
                             .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                             .dstDevice = device_pointer(device),
                             .dstPitch = pitch,
                             .WidthInBytes = width,
                             .Height = 2};
    return CUDA(cuMemcpy2DAsync).attempt(&rows, stream.handle());
  };
  CHECK(copy_two_rows(8, bytes - 8) == CUDA_SUCCESS);
  CHECK(copy_two_rows(8, bytes - 7) == CUDA_ERROR_INVALID_VALUE);
  CHECK(copy_two_rows(8, 7) == CUDA_ERROR_INVALID_VALUE);
  CUDA(cuMemFree)(device_pointer(device));
}

TEST_CASE("the fake runs a kernel's body on device memory") {
  const OnDevice scope{0};
  Memory from{MemoryKind::vmm, 10'000};
  const Memory to{MemoryKind::device, from.size()};
  from.fill(3);
  run_copy_kernel(to.data(), from.data(), from.size());
  CHECK(to.mismatch(3) == "");
}

TEST_CASE("child: a kernel writes at an offset", "[.]") {
  use_device(0);
  const CUdeviceptr address = allocate(bytes);
  Memory from{MemoryKind::pinned, 1};
  run_copy_kernel(byte_pointer(address) + ChildSocket::to_parent().receive<int>(), from.data(), 1);
  CUDA(cuMemFree)(address);
  SUCCEED();
}

TEST_CASE("a kernel that writes outside its allocation ends the fake's process") {
  const int offset = GENERATE(-1, 0, 64, 65536);
  CAPTURE(offset);
  Child child{"child: a kernel writes at an offset"};
  child.child_socket().send(offset);
  CHECK(child.failure().empty() == (offset == 0));
}

TEST_CASE("waiting for the legacy stream or allocating invalidates a capture in the fake") {
  REQUIRE(device_count() != 0);
  const OwnContext context{0};
  const bool blocking = GENERATE(false, true);
  const bool relaxed = GENERATE(false, true);
  const bool allocating = GENERATE(false, true);
  CAPTURE(blocking, relaxed, allocating);
  const UserStream stream{blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING};
  stream.begin_capture();

  CUstreamCaptureStatus status{};
  CHECK(CUDA(cuStreamIsCapturing).attempt(nullptr, &status) ==
        (blocking ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS));
  auto mode = relaxed ? CU_STREAM_CAPTURE_MODE_RELAXED : CU_STREAM_CAPTURE_MODE_GLOBAL;
  CUDA(cuThreadExchangeStreamCaptureMode)(&mode);
  CUdeviceptr address = 0;
  const CUresult result =
      allocating ? CUDA(cuMemAlloc).attempt(&address, 1) : CUDA(cuStreamQuery).attempt(nullptr);
  CUDA(cuThreadExchangeStreamCaptureMode)(&mode);

  const bool allowed = relaxed && (allocating || !blocking);
  CHECK((result == CUDA_SUCCESS) == allowed);
  CHECK(stream.end_capture() == (allowed ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED));
}

TEST_CASE("the fake fails the call that a test names, once") {
  const OnDevice scope{0};
  const std::size_t calls = fake_driver()->calls("cuCtxSynchronize");
  fake_driver()->fail_call("cuCtxSynchronize", 2, CUDA_ERROR_UNKNOWN);
  CHECK(CUDA(cuCtxSynchronize).attempt() == CUDA_SUCCESS);
  CHECK(CUDA(cuCtxSynchronize).attempt() == CUDA_ERROR_UNKNOWN);
  CHECK(CUDA(cuCtxSynchronize).attempt() == CUDA_SUCCESS);
  CHECK(fake_driver()->calls("cuCtxSynchronize") == calls + 3);
}

TEST_CASE("after a sticky fault the fake completes no work until a reset") {
  const OnDevice scope{3};
  std::uint32_t word = 0;
  {
    const UserStream stream;
    CUDA(cuMemHostRegister)(&word, sizeof word, 0);
    const PausedStreams paused;
    REQUIRE(write_value(&word, 1, stream) == CUDA_SUCCESS);
    fake_driver()->inject_sticky_fault(3);
    CHECK(CUDA(cuStreamQuery).attempt(stream.handle()) == CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK(CUDA(cuStreamSynchronize).attempt(stream.handle()) == CUDA_ERROR_ILLEGAL_ADDRESS);
  }
  reset_device(3);
  CHECK(word == 0);
  CHECK(Memory{MemoryKind::device, 1, {.device = 3}}.guards_intact());
}

}  // namespace
}  // namespace weft::test
