// The gpu folder on its own: a ContextRegistry with the scheduler that it needs.
#pragma once

#include <string>
#include <thread>
#include <vector>

#include "base/async/completion.hpp"
#include "datatype/kernels.hpp"
#include "gpu/context.hpp"
#include "gpu/context_registry.hpp"
#include "support/memory.hpp"

namespace weft::test {

struct GpuFixture {
  explicit GpuFixture(const base::Settings& settings = base::Settings::defaults())
      : gpu_contexts{settings, datatype::kernels(), scheduler} {}

  gpu::Context& context_of(const void* address) {
    gpu::Context* context = gpu_contexts.context_of(address);
    if (context == nullptr) {
      base::fail(MPI_ERR_BUFFER, "the address was taken for host memory");
    }
    return *context;
  }

  void finish(gpu::Stream& stream) {
    base::Completion completion;
    scheduler.start(stream.finish(), completion);
    while (!completion.done()) {
      scheduler.run(base::Thread::user);
      std::this_thread::yield();
    }
    completion.throw_if_failed();
  }

  void upload(std::byte* to, base::Bytes bytes) {
    gpu::Context& context = context_of(to);
    const gpu::Block staged = context.pinned_block(bytes.size());
    base::copy_bytes(staged.get(), bytes);
    gpu::Stream& stream = context.stream(gpu::StreamKind::from_host);
    stream.upload(to, staged.get(), bytes.size());
    finish(stream);
  }

  std::vector<std::byte> download(const std::byte* from, std::size_t bytes) {
    gpu::Context& context = context_of(from);
    const gpu::Block staged = context.pinned_block(bytes);
    gpu::Stream& stream = context.stream(gpu::StreamKind::to_host);
    stream.copy(staged.get(), from, bytes);
    finish(stream);
    return {staged.get(), staged.get() + bytes};
  }

  // The report of a mismatch, after bytes have gone up to the device and down again.
  std::string round_trip(std::byte* address, std::size_t bytes, std::uint64_t seed) {
    upload(address, pattern(seed, bytes));
    return mismatch(download(address, bytes), pattern(seed, bytes));
  }

  base::Scheduler scheduler;
  gpu::ContextRegistry gpu_contexts;
};

}  // namespace weft::test
