// A stream's own pinned and device memory.
//
// Getting more from CUDA blocks while another thread is in cudaFree, which may be waiting for a
// parked stream. So unlike a context's caches, these release the engine's lock to grow.
#pragma once

#include <cstddef>
#include <map>
#include <memory>

#include "base/immovable.hpp"
#include "gpu/block_cache.hpp"

namespace weft::gpu {
class Context;
}

namespace weft::stream {

// Null if the GPU is too full. It releases the lock, and is freed once no stream is parked.
std::shared_ptr<std::byte> allocate_on_device(gpu::Context& context, std::size_t bytes);

// Whoever holds one of its blocks holds it too.
class Staging : base::Immovable {
 public:
  explicit Staging(gpu::Context& context);

  gpu::Context& context() const { return context_; }

  gpu::Block pinned_block(std::size_t bytes) { return pinned_.take(bytes); }

  // Null if the GPU is too full.
  gpu::Block device_block(std::size_t bytes) { return on_device_.take(bytes); }

 private:
  using Allocate = std::shared_ptr<std::byte>(gpu::Context&, std::size_t);

  gpu::BlockCache::Source source(Allocate* allocate);

  gpu::Context& context_;
  std::map<const std::byte*, std::shared_ptr<std::byte>> allocations_;
  gpu::BlockCache pinned_;
  gpu::BlockCache on_device_;
};

}  // namespace weft::stream
