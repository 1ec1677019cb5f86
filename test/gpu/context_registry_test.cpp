// gpu, on the real driver or the fake one.
#include <numeric>

#include "gpu/allocation.hpp"
#include "gpu/child.hpp"
#include "gpu/driver_helpers.hpp"
#include "gpu/fixture.hpp"
#include "support/catch.hpp"
#include "support/waiting_stream.hpp"

namespace weft::test {
namespace {

using enum MemoryKind;
using base::kibibyte;

TEST_CASE("child: look at a host buffer", "[.]") {
  GpuFixture weft;
  const int value = 0;
  REQUIRE(weft.gpu_contexts.available());
  CHECK(weft.gpu_contexts.context_of(&value) == nullptr);
  CHECK_FALSE(cuda_is_initialized());

  const Memory later{device, 8};
  CHECK(weft.gpu_contexts.context_of(later.data()) != nullptr);
}

TEST_CASE("CUDA is not initialised for a program that has not done so, which still may later") {
  CHECK(Child{"child: look at a host buffer"}.failure() == "");
}

TEST_CASE("each kind of memory is told apart") {
  const MemoryKind kind = GENERATE(from_range(memory_kinds()));
  CAPTURE(kind);
  const Memory memory{kind, 1000, {.offset = 1}};
  GpuFixture weft;
  const gpu::Context* context = weft.gpu_contexts.context_of(memory.data());
  REQUIRE((context == nullptr) == (kind == host || kind == pinned));
  if (context == nullptr) {
    return;
  }
  CHECK(static_cast<void*>(context->handle()) == primary_context(0));
  CHECK(weft.gpu_contexts.context_of(memory.data() + memory.size() - 1) == context);

  const gpu::Allocation allocation = gpu::allocation_at(context->driver(), memory.data());
  CHECK(allocation.buffer_id != 0);
  CHECK(allocation.start < memory.data());
  CHECK(allocation.start + allocation.bytes > memory.data() + memory.size());
  CHECK(allocation.managed == (kind == managed));
  CHECK(allocation.has_ipc_handle == (kind == device));
}

TEST_CASE("with WEFT_GPU=0 every buffer is host memory") {
  const Memory memory{device, 8};
  base::Settings settings = base::Settings::defaults();
  settings.gpu = false;
  CHECK(GpuFixture{settings}.gpu_contexts.context_of(memory.data()) == nullptr);
}

TEST_CASE("an upload writes its bytes and no others, at every small size and alignment") {
  const MemoryKind kind = GENERATE(device, managed, pool, vmm);
  const std::size_t offset = GENERATE(0, 1, 4, 7);
  std::vector<std::size_t> sizes(70);
  std::iota(sizes.begin(), sizes.end(), 1);
  for (const std::size_t threshold : {16 * kibibyte, 32 * kibibyte}) {
    sizes.insert(sizes.end(), {threshold - 1, threshold, threshold + 1});
  }

  // The sizes grow, so each upload covers the one before.
  const Memory memory{kind, sizes.back(), {.offset = offset}};
  GpuFixture weft;
  for (const std::size_t bytes : sizes) {
    CAPTURE(kind, offset, bytes);
    weft.upload(memory.data(), pattern(bytes, bytes));
    REQUIRE(memory.mismatch(pattern(bytes, bytes)) == "");
  }
}

TEST_CASE("more tiny uploads than one batch holds all land, in order with a copy after them") {
  constexpr std::size_t bytes = 8 * kibibyte;
  const Memory memory{device, bytes};
  GpuFixture weft;
  gpu::Context& context = weft.context_of(memory.data());
  const gpu::Block source = context.pinned_block(bytes);
  const gpu::Block result = context.pinned_block(bytes);
  base::copy_bytes(source.get(), pattern(1, bytes));
  gpu::Stream& stream = context.stream(gpu::StreamKind::from_host);
  for (std::size_t offset = 0; offset < bytes; offset += 16) {
    stream.upload(memory.data() + offset, source.get() + offset, 16);
  }
  stream.copy(result.get(), memory.data(), bytes);
  weft.finish(stream);
  CHECK(mismatch({result.get(), bytes}, pattern(1, bytes)) == "");
}

TEST_CASE("a cuMemset is seen by our streams, both before and after first contact") {
  const MemoryKind kind = GENERATE(device, managed, pool, vmm);
  const Memory memory{kind, 4 * base::mebibyte};
  const OnDevice scope{0};

  // An earlier test case has made the context's copies synchronous.
  CUDA(cuCtxSetFlags).attempt(0);
  GpuFixture weft;
  for (const unsigned char value : {1, 2, 3}) {
    CAPTURE(kind, value);
    CUDA(cuMemsetD8)(device_pointer(memory.data()), value, memory.size());
    CHECK(weft.download(memory.data() + memory.size() - 1, 1)[0] == std::byte{value});
  }
}

TEST_CASE("a thread with no context can move data, and is left with none") {
  const Memory memory{GENERATE(device, pool), 1000};
  GpuFixture weft;
  std::string report = "the thread did not run";
  CUcontext left = primary_context(0);
  std::thread{[&] {
    report = weft.round_trip(memory.data(), memory.size(), 1);
    left = current_context();
  }}.join();
  CHECK(report == "");
  CHECK(left == nullptr);
}

TEST_CASE("a buffer is served in its own context, whichever one is current") {
  const Memory in_primary{device, 1000};
  GpuFixture weft;
  for (int round = 0; round < 2; ++round) {
    const OwnContext own{0};
    std::byte* in_own = byte_pointer(allocate(1000));
    CHECK(weft.round_trip(in_own, 1000, round) == "");
    CHECK(weft.round_trip(in_primary.data(), 1000, round) == "");
    CHECK(static_cast<void*>(weft.context_of(in_own).handle()) == own.handle());
    CHECK(current_context() == own.handle());
  }
}

TEST_CASE("after a reset the old context is left alone and a new one takes over") {
  GpuFixture weft;
  const gpu::Context* old = nullptr;
  gpu::Block in_use;
  {
    const Memory before{device, 1000};
    CHECK(weft.round_trip(before.data(), before.size(), 1) == "");
    old = &weft.context_of(before.data());
    in_use = weft.context_of(before.data()).device_block(4 * base::mebibyte);
  }
  CHECK(old->alive());
  reset_device(0);
  CHECK_FALSE(old->alive());

  const Memory after{device, 1000};
  CHECK(&weft.context_of(after.data()) != old);
  CHECK_FALSE(old->alive());
  in_use.reset();
  CHECK(weft.round_trip(after.data(), after.size(), 2) == "");
}

TEST_CASE("a GPU that is full at first contact gives no device blocks, but still moves data") {
  const Memory memory{device, 1000};
  GpuFixture weft;
  {
    const FullGpu full{0};
    CHECK(weft.context_of(memory.data()).device_block(4 * base::mebibyte) == nullptr);
    CHECK(weft.round_trip(memory.data(), memory.size(), 1) == "");
  }
  CHECK(weft.context_of(memory.data()).device_block(4 * base::mebibyte) != nullptr);
}

TEST_CASE("a free is held back at first beside the program's work, and runs once that has ended") {
  const Memory memory{device, 1000};
  GpuFixture weft;
  gpu::Context& context = weft.context_of(memory.data());
  bool is_freed = false;
  {
    const WaitingStream waiting{0};
    context.defer_free([&] { is_freed = true; });
    CHECK_FALSE(is_freed);
  }
  while (!is_freed) {
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
    weft.gpu_contexts.sweeper().run();
  }
}

TEST_CASE("a free is held back during a user's graph capture, which survives, until the end") {
  const Memory memory{device, 1000};
  const OnDevice scope{0};
  const UserStream stream;
  bool is_freed = false;
  {
    GpuFixture weft;
    gpu::Context& context = weft.context_of(memory.data());
    stream.begin_capture();
    context.defer_free([&] { is_freed = true; });
    CHECK(stream.end_capture() == CUDA_SUCCESS);
    CHECK_FALSE(is_freed);
  }
  CHECK(is_freed);
}

TEST_CASE("a user's graph capture survives first contact, a transfer and the end") {
  const Memory memory{GENERATE(device, pool), 1000};
  const OnDevice scope{0};
  const UserStream stream{GENERATE(CU_STREAM_DEFAULT, CU_STREAM_NON_BLOCKING)};
  stream.begin_capture();
  {
    GpuFixture weft;
    CHECK(weft.round_trip(memory.data(), memory.size(), 1) == "");
    CHECK(weft.context_of(memory.data()).device_block(100) != nullptr);
  }
  CHECK(stream.end_capture() == CUDA_SUCCESS);
}

}  // namespace
}  // namespace weft::test
