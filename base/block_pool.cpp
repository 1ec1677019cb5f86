#include "base/block_pool.hpp"

#include <array>
#include <new>
#include <utility>

#include "base/bytes.hpp"
#include "base/immovable.hpp"

namespace weft::base {
namespace {

constexpr std::size_t granule = 64;
constexpr std::size_t size_classes = 32;

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t blocks_kept = 0;  // Recycling would hide a use after free.
#else
constexpr std::size_t blocks_kept = 512;
#endif

struct FreeBlock {
  FreeBlock* next;
};

struct FreeList {
  FreeBlock* first = nullptr;
  std::size_t room = 0;  // For more blocks.
};

// Has no destructor, so that it needs no guard and outlives the exit handlers that call MPI.
constinit thread_local std::array<FreeList, size_classes> free_lists{};

// Empties a thread's lists when it ends. They have room only while it lives, so a thread that has
// never allocated a block, and has no sweeper, keeps none.
struct Sweeper : Immovable {
  Sweeper() {
    for (FreeList& list : free_lists) {
      list.room = blocks_kept;
    }
  }

  ~Sweeper() {
    for (FreeList& list : free_lists) {
      while (list.first != nullptr) {
        ::operator delete(std::exchange(list.first, list.first->next));
      }
      list.room = 0;
    }
  }
};

[[gnu::noinline]] void* allocate_fresh(std::size_t size_class) {
  thread_local const Sweeper sweeper;
  return ::operator new(size_class* granule);
}

}  // namespace

void* allocate_block(std::size_t bytes) {
  const std::size_t size_class = divide_up(bytes, granule);
  if (size_class >= size_classes || free_lists[size_class].first == nullptr) {
    return allocate_fresh(size_class);
  }
  FreeList& list = free_lists[size_class];
  ++list.room;
  FreeBlock* block = list.first;
  list.first = block->next;
  return block;
}

void free_block(void* block, std::size_t bytes) noexcept {
  const std::size_t size_class = divide_up(bytes, granule);
  if (size_class >= size_classes || free_lists[size_class].room == 0) {
    ::operator delete(block);
    return;
  }
  FreeList& list = free_lists[size_class];
  list.first = new (block) FreeBlock{list.first};
  --list.room;
}

}  // namespace weft::base
