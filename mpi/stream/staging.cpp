#include "mpi/stream/staging.hpp"

#include <utility>

#include "base/bytes.hpp"
#include "base/os/shared_segment.hpp"
#include "gpu/context.hpp"
#include "gpu/cuda/driver.hpp"

namespace weft::stream {
namespace {

constexpr std::size_t staging_slab_bytes = 256 * base::kibibyte;

// Only the blocks of graphs that have ended are ever idle here.
constexpr std::size_t idle_staging_limit = 16 * base::mebibyte;

struct PinnedMapping {
  PinnedMapping(const gpu::Context& context, std::size_t bytes)
      : pages{base::Mapping::anonymous(bytes)}, pin{context, pages.bytes()} {}

  base::Mapping pages;
  gpu::PinnedPages pin;
};

std::shared_ptr<std::byte> allocate_pinned(gpu::Context& context, std::size_t bytes) {
  std::shared_ptr<PinnedMapping> mapping = context.scheduler().lock().without(
      [&] { return std::make_shared<PinnedMapping>(context, bytes); });
  std::byte* const start = mapping->pages.data();
  return {start, [&context, mapping = std::move(mapping)](std::byte* /*start*/) mutable {
            context.defer_free([last_owner = std::move(mapping)] {});
          }};
}

}  // namespace

std::shared_ptr<std::byte> allocate_on_device(gpu::Context& context, std::size_t bytes) {
  void* memory = nullptr;
  const gpu::cu::Result result = context.scheduler().lock().without([&] {
    const gpu::ContextGuard context_guard{context};
    return context.driver().memory_allocate.attempt(&memory, bytes);
  });
  if (result != gpu::cu::Result::success) {
    return nullptr;
  }
  return {static_cast<std::byte*>(memory), [&context](std::byte* start) {
            context.defer_free([&context, start] {
              context.clean_up([&] { context.driver().memory_free(start); });
            });
          }};
}

Staging::Staging(gpu::Context& context)
    : context_{context},
      pinned_{source(allocate_pinned), staging_slab_bytes, idle_staging_limit},
      on_device_{source(allocate_on_device), staging_slab_bytes, idle_staging_limit} {}

gpu::BlockCache::Source Staging::source(Allocate* allocate) {
  const auto add = [this, allocate](std::size_t bytes) {
    const std::shared_ptr<std::byte> memory = allocate(context_, bytes);
    allocations_.emplace(memory.get(), memory);
    return memory.get();
  };
  return {add, [this](const std::byte* start, std::size_t /*bytes*/) { allocations_.erase(start); },
          [this] { return context_.may_free(); }};
}

}  // namespace weft::stream
