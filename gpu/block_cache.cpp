#include "gpu/block_cache.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/bytes.hpp"

namespace weft::gpu {
namespace {

constexpr std::size_t smallest_block = 256;

// Powers of two recycle well, but would waste too much of a very large block.
constexpr std::size_t coarsest_step = 32 * base::mebibyte;

}  // namespace

std::size_t BlockCache::capacity_for(std::size_t bytes) {
  if (bytes > coarsest_step) {
    return base::round_up(bytes, coarsest_step);
  }
  return std::bit_ceil(std::max(bytes, smallest_block));
}

void ReturnBlock::operator()(std::byte* block) const {
  cache->give_back(block, capacity);
}

BlockCache::BlockCache(Source source, std::size_t slab_bytes, std::size_t idle_limit)
    : source_{std::move(source)}, slab_bytes_{slab_bytes}, idle_limit_{idle_limit} {}

BlockCache::~BlockCache() {
  free_idle_blocks();
  for (std::byte* slab : slabs_) {
    source_.free(slab, slab_bytes_);
  }
}

Block BlockCache::take(std::size_t bytes) {
  const std::size_t capacity = capacity_for(bytes);
  std::vector<IdleBlock>& blocks = idle_[capacity];
  if (blocks.empty() && !grow(capacity)) {
    if (idle_bytes_ == 0 || !source_.may_free()) {
      return nullptr;
    }
    free_idle_blocks();
    if (!grow(capacity)) {
      return nullptr;
    }
  }
  Block block{blocks.back().memory, ReturnBlock{this, capacity}};
  blocks.pop_back();
  if (capacity >= slab_bytes_) {
    idle_bytes_ -= capacity;
  }
  return block;
}

bool BlockCache::grow(std::size_t capacity) {
  const std::size_t bytes = std::max(capacity, slab_bytes_);
  std::byte* memory = source_.allocate(bytes);
  if (memory == nullptr) {
    return false;
  }
  if (capacity < slab_bytes_) {
    slabs_.push_back(memory);
  } else {
    idle_bytes_ += capacity;
    large_bytes_ += capacity;
  }
  std::vector<IdleBlock>& blocks = idle_[capacity];
  for (std::size_t offset = 0; offset < bytes; offset += capacity) {
    blocks.push_back({memory + offset, 0});
  }
  return true;
}

void BlockCache::trim(std::size_t kept_bytes, base::Nanoseconds time) {
  for (auto entry = idle_.rbegin(); entry != idle_.rend() && entry->first >= slab_bytes_; ++entry) {
    auto& [capacity, blocks] = *entry;
    while (idle_bytes_ > kept_bytes && !blocks.empty() && blocks.front().since < time) {
      if (!source_.may_free()) {
        return;
      }
      free_idle(blocks.front().memory, capacity);
      blocks.erase(blocks.begin());
    }
  }
}

void BlockCache::free_idle_blocks() {
  for (auto& [capacity, blocks] : idle_) {
    if (capacity >= slab_bytes_) {
      for (const IdleBlock& block : std::exchange(blocks, {})) {
        free_idle(block.memory, capacity);
      }
    }
  }
}

void BlockCache::free_idle(std::byte* block, std::size_t capacity) {
  source_.free(block, capacity);
  idle_bytes_ -= capacity;
  large_bytes_ -= capacity;
}

void BlockCache::give_back(std::byte* block, std::size_t capacity) {
  if (capacity < slab_bytes_) {
    idle_[capacity].push_back({block, 0});
    return;
  }
  idle_bytes_ += capacity;
  if (idle_bytes_ > idle_limit_ && source_.may_free()) {
    if (capacity > idle_limit_) {
      free_idle(block, capacity);
      return;
    }
    // The newest size is the likeliest to be wanted again, so the others make room for it.
    free_idle_blocks();
  }
  idle_[capacity].push_back({block, base::now()});
}

}  // namespace weft::gpu
