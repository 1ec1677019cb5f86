// Staging memory that is slow to get from CUDA, and so is kept for the next operation.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/cpu.hpp"
#include "base/immovable.hpp"

namespace weft::gpu {

class BlockCache;

struct ReturnBlock {
  BlockCache* cache = nullptr;
  std::size_t capacity = 0;

  void operator()(std::byte* block) const;
};

// Aligned to 256 bytes or more. It returns to its cache when destroyed.
using Block = std::unique_ptr<std::byte, ReturnBlock>;

class BlockCache : base::Immovable {
 public:
  struct Source {
    std::function<std::byte*(std::size_t bytes)> allocate;  // Null when memory is short.
    std::function<void(std::byte* memory, std::size_t bytes)> free;
    std::function<bool()> may_free = [] { return true; };  // Only the destructor does not ask.
  };

  // Blocks smaller than a slab are cut from one. Idle larger ones are kept up to `idle_limit`, and
  // past it while the source may not free.
  BlockCache(Source source, std::size_t slab_bytes, std::size_t idle_limit);
  ~BlockCache();

  // Null when memory is short.
  Block take(std::size_t bytes);

  // Frees blocks that have been idle since before `time`, until `kept_bytes` or less are idle.
  void trim(std::size_t kept_bytes, base::Nanoseconds time);

  // In blocks of a slab or more, idle or not.
  std::size_t large_bytes() const { return large_bytes_; }

  // The size of the block that take() gives.
  static std::size_t capacity_for(std::size_t bytes);

 private:
  friend ReturnBlock;

  struct IdleBlock {
    std::byte* memory;
    base::Nanoseconds since;  // Only for a block of a slab or more.
  };

  bool grow(std::size_t capacity);
  void free_idle_blocks();
  void free_idle(std::byte* block, std::size_t capacity);
  void give_back(std::byte* block, std::size_t capacity);

  Source source_;
  std::size_t slab_bytes_;
  std::size_t idle_limit_;
  std::size_t idle_bytes_ = 0;
  std::size_t large_bytes_ = 0;
  std::vector<std::byte*> slabs_;
  std::map<std::size_t, std::vector<IdleBlock>> idle_;  // By capacity, the oldest first.
};

}  // namespace weft::gpu
