// Packs and unpacks on a GPU. Each thread owns 16 aligned bytes of the packed side, so that
// accesses there are wide and coalesced even when they cross the bus.
#pragma once

#include <cstddef>
#include <cstdint>

#include "datatype/portable.hpp"

// The arrays here are C's, since device code cannot call std::array's members.
namespace weft::datatype {

// A StridedBlock whose inner layout is a range of the same array.
struct FlatBlock {
  std::size_t start;
  std::int64_t displacement;
  std::int64_t stride;
  std::size_t count;
  std::size_t unit_bytes;
  std::uint32_t first_inner;
  std::uint32_t inner_blocks;
};

struct PackArgs {
  std::byte* origin;
  std::byte* packed;
  std::size_t offset;
  std::size_t bytes;
  std::uint32_t root_blocks;  // They come first in the array.
  std::uint32_t word_bytes;   // A power of two that divides every address and size involved.
  bool packing;
};

inline constexpr std::size_t most_inline_blocks = 16;

struct InlinePack {
  PackArgs args;
  FlatBlock blocks[most_inline_blocks];
};

struct TablePack {
  PackArgs args;
  const FlatBlock* blocks;
};

// Yields the addresses of consecutive packed bytes, and searches only when a block ends.
class PackCursor {
 public:
  WEFT_ANYWHERE PackCursor(const PackArgs& args, const FlatBlock* blocks, std::size_t position)
      : args_{args}, blocks_{blocks}, offset_{args.offset + position} {}

  WEFT_ANYWHERE std::byte* take(std::size_t bytes) {
    if (left_in_run_ == 0) {
      next_run();
    }
    std::byte* const taken = address_;
    address_ += bytes;
    offset_ += bytes;
    left_in_run_ -= bytes;
    return taken;
  }

 private:
  WEFT_ANYWHERE static const FlatBlock* block_at(std::size_t offset, const FlatBlock* first,
                                                 std::uint32_t count) {
    while (count > 1) {
      const std::uint32_t half = count / 2;
      if (first[half].start <= offset) {
        first += half;
      }
      count -= half;
    }
    return first;
  }

  WEFT_ANYWHERE void next_run() {
    if (runs_left_ == 0) {
      find_run();
      return;
    }
    --runs_left_;
    left_in_run_ = block_->unit_bytes;
    address_ = displaced(address_, block_->stride) - left_in_run_;
  }

  WEFT_ANYWHERE void find_run() {
    std::size_t offset = offset_;
    std::int64_t displacement = 0;
    std::uint32_t first = 0;
    for (std::uint32_t count = args_.root_blocks; count != 0; count = block_->inner_blocks) {
      block_ = block_at(offset, blocks_ + first, count);
      offset -= block_->start;
      const std::size_t unit = offset < block_->unit_bytes ? 0 : offset / block_->unit_bytes;
      offset -= unit * block_->unit_bytes;
      displacement += block_->displacement + static_cast<std::int64_t>(unit) * block_->stride;
      runs_left_ = block_->count - unit - 1;
      first = block_->first_inner;
    }
    left_in_run_ = block_->unit_bytes - offset;
    address_ = displaced(args_.origin, displacement) + offset;
  }

  const PackArgs& args_;
  const FlatBlock* blocks_;
  std::size_t offset_;
  const FlatBlock* block_ = nullptr;
  std::byte* address_ = nullptr;
  std::size_t left_in_run_ = 0;
  std::size_t runs_left_ = 0;  // In the block.
};

// Words narrower than four bytes are shifted through the vector, as unrolling sixteen searches
// would make the kernel large.
template <class Word>
WEFT_ANYWHERE Vector gather(PackCursor cursor) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the widest word is the vector itself.
  constexpr unsigned words = sizeof(Vector) / sizeof(Word);
  if constexpr (sizeof(Word) >= 4) {
    Word gathered[words];
    WEFT_UNROLLED
    for (unsigned word = 0; word < words; ++word) {
      gathered[word] = load_aligned<Word>(cursor.take(sizeof(Word)));
    }
    return same_bits<Vector>(gathered);
  } else {
    constexpr unsigned bits = 8 * sizeof(Word);
    Vector vector{};
    WEFT_ROLLED
    for (unsigned word = 0; word < words; ++word) {
      const std::uint64_t next = load_aligned<Word>(cursor.take(sizeof(Word)));
      vector = {vector.low >> bits | vector.high << (64 - bits),
                vector.high >> bits | next << (64 - bits)};
    }
    return vector;
  }
}

template <class Word>
WEFT_ANYWHERE void scatter(PackCursor cursor, Vector vector) {
  if constexpr (sizeof(Word) == sizeof(Vector)) {
    store_aligned(cursor.take(sizeof(Word)), vector);
  } else if constexpr (sizeof(Word) == sizeof vector.low) {
    store_aligned(cursor.take(sizeof(Word)), vector.low);
    store_aligned(cursor.take(sizeof(Word)), vector.high);
  } else {
    constexpr unsigned bits = 8 * sizeof(Word);
    WEFT_ROLLED
    for (unsigned word = 0; word < sizeof(Vector) / sizeof(Word); ++word) {
      store_aligned(cursor.take(sizeof(Word)), static_cast<Word>(vector.low));
      vector = {vector.low >> bits | vector.high << (64 - bits), vector.high >> bits};
    }
  }
}

template <class Word>
WEFT_ANYWHERE void pack_vectors(const PackArgs& args, const FlatBlock* blocks,
                                const AlignedMiddle& middle, GridThread thread) {
  for (std::size_t position = middle.begin + thread.index * sizeof(Vector); position < middle.end;
       position += thread.count * sizeof(Vector)) {
    const PackCursor cursor{args, blocks, position};
    if (args.packing) {
      store_aligned(args.packed + position, gather<Word>(cursor));
    } else {
      scatter<Word>(cursor, load_aligned<Vector>(args.packed + position));
    }
  }
}

WEFT_ANYWHERE void pack_ends(const PackArgs& args, const FlatBlock* blocks,
                             const AlignedMiddle& middle, GridThread thread) {
  for (std::size_t index = thread.index; index < middle.bytes_outside(); index += thread.count) {
    const std::size_t position = middle.position_outside(index);
    std::byte* const laid_out = PackCursor{args, blocks, position}.take(1);
    if (args.packing) {
      args.packed[position] = *laid_out;
    } else {
      *laid_out = args.packed[position];
    }
  }
}

template <class Arguments>
WEFT_ANYWHERE void pack_body(const Arguments& arguments, GridThread thread) {
  const PackArgs& args = arguments.args;
  const AlignedMiddle middle{args.packed, args.bytes, sizeof(Vector)};
  switch (args.word_bytes) {
    case 16:
      pack_vectors<Vector>(args, arguments.blocks, middle, thread);
      break;
    case 8:
      pack_vectors<std::uint64_t>(args, arguments.blocks, middle, thread);
      break;
    case 4:
      pack_vectors<std::uint32_t>(args, arguments.blocks, middle, thread);
      break;
    case 2:
      pack_vectors<std::uint16_t>(args, arguments.blocks, middle, thread);
      break;
    default:
      pack_vectors<std::uint8_t>(args, arguments.blocks, middle, thread);
  }
  pack_ends(args, arguments.blocks, middle, thread);
}

}  // namespace weft::datatype
