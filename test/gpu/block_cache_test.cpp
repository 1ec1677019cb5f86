#include "gpu/block_cache.hpp"

#include <map>
#include <new>
#include <random>
#include <vector>

#include "base/bytes.hpp"
#include "support/catch.hpp"

namespace weft::gpu {
namespace {

constexpr std::size_t slab = 4 * base::kibibyte;
constexpr std::size_t idle_limit = 16 * slab;
constexpr std::align_val_t alignment{256};

// Host memory with a limit, which keeps accounts.
struct CountingSource {
  BlockCache::Source source() {
    const auto allocate = [this](std::size_t bytes) -> std::byte* {
      if (held + bytes > limit) {
        return nullptr;
      }
      held += bytes;
      ++allocations;
      return static_cast<std::byte*>(operator new(bytes, alignment));
    };
    const auto free = [this](std::byte* memory, std::size_t bytes) {
      held -= bytes;
      operator delete(memory, alignment);
    };
    return {allocate, free};
  }

  std::size_t limit = base::mebibyte * 64;
  std::size_t held = 0;
  int allocations = 0;
};

TEST_CASE("a block that has come back is reused without a new allocation") {
  CountingSource supply;
  BlockCache cache{supply.source(), slab, idle_limit};
  const std::size_t bytes = GENERATE(1, slab, idle_limit);
  for (int round = 0; round < 3; ++round) {
    CHECK(cache.take(bytes) != nullptr);
  }
  CHECK(supply.allocations == 1);
}

TEST_CASE("blocks in use are aligned and never overlap, and all memory goes back in the end") {
  CountingSource supply;
  {
    BlockCache cache{supply.source(), slab, idle_limit};
    std::mt19937 random{1};
    std::map<std::byte*, std::pair<Block, std::size_t>> blocks_in_use;
    for (int step = 0; step < 2000; ++step) {
      const std::size_t bytes = 1 + random() % (std::size_t{2} << random() % 17);
      Block block = cache.take(bytes);
      std::byte* start = block.get();
      REQUIRE(reinterpret_cast<std::uintptr_t>(start) % 256 == 0);
      const auto next = blocks_in_use.lower_bound(start);
      REQUIRE((next == blocks_in_use.end() || start + bytes <= next->first));
      REQUIRE((next == blocks_in_use.begin() ||
               std::prev(next)->first + std::prev(next)->second.second <= start));
      blocks_in_use.try_emplace(start, std::move(block), bytes);
      if (blocks_in_use.size() > 50) {
        blocks_in_use.erase(std::next(blocks_in_use.begin(), static_cast<int>(random() % 50)));
      }
    }
  }
  CHECK(supply.held == 0);
}

TEST_CASE("idle blocks stay within their limit") {
  CountingSource supply;
  BlockCache cache{supply.source(), slab, idle_limit};
  std::vector<Block> blocks;
  for (std::size_t slabs = 1; slabs <= 32; ++slabs) {
    blocks.push_back(cache.take(slabs * slab));
  }
  blocks.clear();
  CHECK(supply.held <= idle_limit);
}

TEST_CASE("blocks that may not be freed are reused, and a later trim frees the old ones") {
  CountingSource supply;
  bool may_free = false;
  BlockCache::Source source = supply.source();
  source.may_free = [&] { return may_free; };
  BlockCache cache{source, slab, idle_limit};
  const base::Nanoseconds before_use = base::now();
  CHECK(cache.take(slab) != nullptr);
  CHECK(cache.take(2 * idle_limit) != nullptr);
  CHECK(cache.take(2 * idle_limit) != nullptr);
  const base::Nanoseconds after_use = base::now() + 1;
  CHECK(supply.allocations == 2);

  cache.trim(slab, after_use);
  may_free = true;
  cache.trim(slab, before_use);
  CHECK(supply.held == slab + 2 * idle_limit);
  cache.trim(slab, after_use);
  CHECK(supply.held == slab);
  CHECK(cache.large_bytes() == slab);
}

TEST_CASE("when memory is short, idle blocks make room before a request is refused") {
  CountingSource supply{.limit = 8 * slab};
  BlockCache cache{supply.source(), slab, idle_limit};
  CHECK(cache.take(4 * slab) != nullptr);
  const Block everything = cache.take(8 * slab);
  CHECK(everything != nullptr);
  CHECK(cache.take(1) == nullptr);
}

}  // namespace
}  // namespace weft::gpu
