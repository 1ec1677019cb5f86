// Recycles the small blocks that messages need: requests, remote payloads and coroutine frames.
#pragma once

#include <cstddef>

namespace weft::base {

// Each thread keeps a bounded cache. Any thread may free a block.
void* allocate_block(std::size_t bytes);
void free_block(void* block, std::size_t bytes) noexcept;

// Derive from this to take a class's `new` and `delete` from the pool.
struct Pooled {
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form below is the matching one.
  static void* operator new(std::size_t bytes) { return allocate_block(bytes); }
  static void operator delete(void* block, std::size_t bytes) { free_block(block, bytes); }
};

}  // namespace weft::base
