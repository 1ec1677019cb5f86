// One rank's allocations. Each has a copy in host memory of what every byte of it should hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "mpi/device/mix/random.hpp"
#include "support/memory.hpp"

namespace weft::test::mix {

struct Buffer {
  Memory memory;
  std::vector<std::byte> expected;
  // The slices of this step lie below it.
  std::size_t used = 0;
};

struct Slice {
  Buffer* buffer = nullptr;
  std::size_t offset = 0;
  std::size_t size = 0;

  std::byte* data() const { return buffer->memory.data() + offset; }
  base::MutableBytes expected() const { return {buffer->expected.data() + offset, size}; }
  Slice part(std::size_t start, std::size_t bytes) const { return {buffer, offset + start, bytes}; }

  // Records what the slice should start with, and leaves the memory alone.
  void expect(base::Bytes bytes) const { base::copy_bytes(expected().data(), bytes); }
};

// Steps take slices of allocations that last for many steps, so addresses are used again and again.
class Buffers {
 public:
  explicit Buffers(std::uint64_t seed) : random_{seed} {}

  // Gives back all slices. Those of the new step are of this kind, or else each of a random kind.
  void begin_step(std::optional<MemoryKind> kind);

  Slice take(std::size_t bytes, std::size_t alignment);

  // Checks this step's slices and the bytes around them.
  void check() const;

  // Each checks every byte of what it frees. The first frees nothing that this step uses.
  void free_one();
  void free_all();

 private:
  Buffer& with_room_for(std::size_t bytes, MemoryKind kind);
  std::size_t allocated_bytes() const;

  Random random_;
  std::vector<MemoryKind> kinds_ = memory_kinds();
  std::optional<MemoryKind> kind_;
  std::list<Buffer> buffers_;
};

// Elements of MPI_UINT32_T, whose sums wrap around and so are exact in any order.
using Words = std::vector<std::uint32_t>;

inline constexpr std::size_t word_bytes = sizeof(std::uint32_t);

Words words_of(base::Bytes bytes);

inline base::Bytes bytes_of(const Words& words) {
  return std::as_bytes(std::span{words});
}

// sums[i] += factor * terms[i]
void add_multiple(Words& sums, const Words& terms, std::uint32_t factor = 1);

}  // namespace weft::test::mix
