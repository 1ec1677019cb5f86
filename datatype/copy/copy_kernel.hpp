// The kernels for contiguous copies: a batch of any, all at the same time, and a single small one.
#pragma once

#include <cstddef>
#include <cstdint>

#include "datatype/portable.hpp"

// The arrays here are C's, since device code cannot call std::array's members.
namespace weft::datatype {

inline constexpr std::size_t most_batched_copies = 32;
inline constexpr unsigned copy_loads_in_flight = 4;

// The batch's work items are numbered through, and each copy has a range of them as its lanes.
struct CopyBatch {
  struct Copy {
    std::byte* to;
    const std::byte* from;
    std::size_t bytes;
    std::size_t lanes;
  };

  std::size_t lanes;
  Copy copies[most_batched_copies];
};

template <class Word>
WEFT_ANYWHERE void copy_lane(const CopyBatch::Copy& copy, std::size_t lane) {
  const AlignedMiddle middle{copy.to, copy.bytes, sizeof(Word)};
  const std::size_t step = copy.lanes * sizeof(Word);
  WEFT_ROLLED
  for (std::size_t position = middle.begin + lane * sizeof(Word); position < middle.end;
       position += copy_loads_in_flight * step) {
    Word words[copy_loads_in_flight]{};
    WEFT_UNROLLED
    for (unsigned word = 0; word < copy_loads_in_flight; ++word) {
      if (position + word * step < middle.end) {
        words[word] = load_aligned<Word>(copy.from + position + word * step);
      }
    }
    WEFT_UNROLLED
    for (unsigned word = 0; word < copy_loads_in_flight; ++word) {
      if (position + word * step < middle.end) {
        store_aligned(copy.to + position + word * step, words[word]);
      }
    }
  }
  WEFT_ROLLED
  for (std::size_t index = lane; index < middle.bytes_outside(); index += copy.lanes) {
    const std::size_t position = middle.position_outside(index);
    copy.to[position] = copy.from[position];
  }
}

WEFT_ANYWHERE void copy_body(const CopyBatch& batch, GridThread thread) {
  unsigned current = 0;
  std::size_t first_lane = 0;
  for (std::size_t item = thread.index; item < batch.lanes; item += thread.count) {
    while (item - first_lane >= batch.copies[current].lanes) {
      first_lane += batch.copies[current].lanes;
      ++current;
    }
    const CopyBatch::Copy& copy = batch.copies[current];
    const std::uintptr_t disagreement = address_bits(copy.to) ^ address_bits(copy.from);
    if (disagreement % sizeof(Vector) == 0) {
      copy_lane<Vector>(copy, item - first_lane);
    } else if (disagreement % sizeof(std::uint32_t) == 0) {
      copy_lane<std::uint32_t>(copy, item - first_lane);
    } else {
      copy_lane<std::uint8_t>(copy, item - first_lane);
    }
  }
}

// A GPU fetches code and arguments afresh for each launch, so a short kernel finishes sooner.
struct WordCopy {
  std::byte* to;
  const std::byte* from;
  std::uint32_t words;
};

template <class Word>
WEFT_ANYWHERE void copy_words_body(const WordCopy& copy, GridThread thread) {
  WEFT_ROLLED
  for (std::size_t word = thread.index; word < copy.words; word += thread.count) {
    const std::size_t position = word * sizeof(Word);
    store_aligned(copy.to + position, load_aligned<Word>(copy.from + position));
  }
}

}  // namespace weft::datatype
