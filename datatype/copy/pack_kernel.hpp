// The kernel that packs and unpacks. Each thread owns 16 aligned bytes of the packed side, so that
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

// Yields the addresses of consecutive packed bytes, and searches only when a run ends.
class PackCursor {
 public:
  WEFT_ANYWHERE PackCursor(const PackArgs& args, const FlatBlock* blocks, std::size_t position)
      : args_{args}, blocks_{blocks}, offset_{args.offset + position} {}

  WEFT_ANYWHERE std::byte* take(std::size_t bytes) {
    if (left_in_run_ == 0) {
      find_run();
    }
    std::byte* const taken = address_;
    address_ += bytes;
    offset_ += bytes;
    left_in_run_ -= bytes;
    return taken;
  }

 private:
  WEFT_ANYWHERE const FlatBlock& block_at(std::size_t offset, std::uint32_t first,
                                          std::uint32_t count) const {
    while (count > 1) {
      const std::uint32_t half = count / 2;
      if (blocks_[first + half].start <= offset) {
        first += half;
      }
      count -= half;
    }
    return blocks_[first];
  }

  WEFT_ANYWHERE void find_run() {
    std::size_t offset = offset_;
    std::int64_t displacement = 0;
    std::uint32_t first = 0;
    std::uint32_t count = args_.root_blocks;
    while (count != 0) {
      const FlatBlock& block = block_at(offset, first, count);
      const std::size_t unit = (offset - block.start) / block.unit_bytes;
      offset -= block.start + unit * block.unit_bytes;
      displacement += block.displacement + static_cast<std::int64_t>(unit) * block.stride;
      left_in_run_ = block.unit_bytes - offset;
      first = block.first_inner;
      count = block.inner_blocks;
    }
    address_ = displaced(args_.origin, displacement) + offset;
  }

  const PackArgs& args_;
  const FlatBlock* blocks_;
  std::size_t offset_;
  std::byte* address_ = nullptr;
  std::size_t left_in_run_ = 0;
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
