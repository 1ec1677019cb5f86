// The kernel that packs and unpacks. Each thread owns 16 aligned bytes of the packed side, so that
// accesses there are wide and coalesced even when they cross the bus.
#pragma once

#include <cstddef>
#include <cstdint>

#include "datatype/portable.hpp"

// The arrays here are C's, since device code cannot call std::array's members.
namespace weft::datatype {

// A Piece whose inner layout is a range of the same array.
struct FlatPiece {
  std::size_t start;
  std::int64_t displacement;
  std::int64_t stride;
  std::size_t unit_bytes;
  std::uint32_t first_inner;
  std::uint32_t inner_pieces;
};

struct PackJob {
  std::byte* origin;
  std::byte* packed;
  std::size_t offset;
  std::size_t bytes;
  std::uint32_t root_pieces;  // They come first in the array.
  std::uint32_t word_bytes;   // A power of two that divides every address and size involved.
  bool packing;
};

inline constexpr std::size_t most_inline_pieces = 16;

struct InlinePack {
  PackJob job;
  FlatPiece pieces[most_inline_pieces];
};

struct TablePack {
  PackJob job;
  const FlatPiece* pieces;
};

// Yields the addresses of consecutive packed bytes, and searches only when a run ends.
class PackCursor {
 public:
  WEFT_ANYWHERE PackCursor(const PackJob& job, const FlatPiece* pieces, std::size_t position)
      : job_{job}, pieces_{pieces}, offset_{job.offset + position} {}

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
  WEFT_ANYWHERE const FlatPiece& piece_at(std::size_t offset, std::uint32_t first,
                                          std::uint32_t count) const {
    while (count > 1) {
      const std::uint32_t half = count / 2;
      if (pieces_[first + half].start <= offset) {
        first += half;
      }
      count -= half;
    }
    return pieces_[first];
  }

  WEFT_ANYWHERE void find_run() {
    std::size_t offset = offset_;
    std::int64_t displacement = 0;
    std::uint32_t first = 0;
    std::uint32_t count = job_.root_pieces;
    while (count != 0) {
      const FlatPiece& piece = piece_at(offset, first, count);
      const std::size_t unit = (offset - piece.start) / piece.unit_bytes;
      offset -= piece.start + unit * piece.unit_bytes;
      displacement += piece.displacement + static_cast<std::int64_t>(unit) * piece.stride;
      left_in_run_ = piece.unit_bytes - offset;
      first = piece.first_inner;
      count = piece.inner_pieces;
    }
    address_ = displaced(job_.origin, displacement) + offset;
  }

  const PackJob& job_;
  const FlatPiece* pieces_;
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
WEFT_ANYWHERE void pack_vectors(const PackJob& job, const FlatPiece* pieces,
                                const AlignedMiddle& middle, GridThread thread) {
  for (std::size_t position = middle.begin + thread.index * sizeof(Vector); position < middle.end;
       position += thread.count * sizeof(Vector)) {
    const PackCursor cursor{job, pieces, position};
    if (job.packing) {
      store_aligned(job.packed + position, gather<Word>(cursor));
    } else {
      scatter<Word>(cursor, load_aligned<Vector>(job.packed + position));
    }
  }
}

WEFT_ANYWHERE void pack_ends(const PackJob& job, const FlatPiece* pieces,
                             const AlignedMiddle& middle, GridThread thread) {
  for (std::size_t index = thread.index; index < middle.bytes_outside(); index += thread.count) {
    const std::size_t position = middle.position_outside(index);
    std::byte* const laid_out = PackCursor{job, pieces, position}.take(1);
    if (job.packing) {
      job.packed[position] = *laid_out;
    } else {
      *laid_out = job.packed[position];
    }
  }
}

template <class Arguments>
WEFT_ANYWHERE void pack_body(const Arguments& arguments, GridThread thread) {
  const PackJob& job = arguments.job;
  const AlignedMiddle middle{job.packed, job.bytes, sizeof(Vector)};
  switch (job.word_bytes) {
    case 16:
      pack_vectors<Vector>(job, arguments.pieces, middle, thread);
      break;
    case 8:
      pack_vectors<std::uint64_t>(job, arguments.pieces, middle, thread);
      break;
    case 4:
      pack_vectors<std::uint32_t>(job, arguments.pieces, middle, thread);
      break;
    case 2:
      pack_vectors<std::uint16_t>(job, arguments.pieces, middle, thread);
      break;
    default:
      pack_vectors<std::uint8_t>(job, arguments.pieces, middle, thread);
  }
  pack_ends(job, arguments.pieces, middle, thread);
}

}  // namespace weft::datatype
