// Addresses and accesses, for code that compiles for the host and for the GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "gpu/portable.hpp"

namespace weft::datatype {

// A thread's place in its grid.
struct GridThread {
  std::size_t index;
  std::size_t count;
};

#if defined(__CUDACC__)
__device__ __forceinline__ GridThread this_thread() {
  return {std::size_t{blockIdx.x} * blockDim.x + threadIdx.x, std::size_t{gridDim.x} * blockDim.x};
}
#endif

// The widest access that a GPU thread can make.
struct alignas(16) Vector {
  std::uint64_t low;
  std::uint64_t high;
};

using gpu::same_bits;

WEFT_ANYWHERE std::uintptr_t address_bits(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

// Unlike `+`, this is defined for MPI_BOTTOM and between separate objects, because the sum is
// taken on integers.
WEFT_ANYWHERE std::byte* displaced(const void* origin, std::int64_t displacement) {
  return reinterpret_cast<std::byte*>(address_bits(origin) +
                                      static_cast<std::uintptr_t>(displacement));
}

// A list of addresses, each of them `offset` bytes on.
struct Addresses {
  std::byte* const* starts;
  std::size_t offset;

  WEFT_ANYWHERE std::byte* operator[](unsigned index) const { return starts[index] + offset; }
};

// The positions in a run of bytes that whole aligned words cover, and the two ends outside them.
struct AlignedMiddle {
  AlignedMiddle() = default;

  WEFT_ANYWHERE AlignedMiddle(const void* address, std::size_t bytes, std::size_t word_bytes)
      : size{bytes} {
    const std::size_t gap = (0 - address_bits(address)) % word_bytes;
    begin = gap < bytes ? gap : bytes;
    end = bytes - (bytes - begin) % word_bytes;
  }

  WEFT_ANYWHERE std::size_t bytes_outside() const { return size - (end - begin); }

  WEFT_ANYWHERE std::size_t position_outside(std::size_t index) const {
    return index < begin ? index : index + (end - begin);
  }

  std::size_t size = 0;
  std::size_t begin = 0;
  std::size_t end = 0;
};

// A misaligned access faults on a GPU, so it does in a kernel that runs on the host too.
template <class Word>
WEFT_ANYWHERE Word load_aligned(const std::byte* from) {
#if defined(__CUDA_ARCH__)
  return *reinterpret_cast<const Word*>(from);
#else
  if (address_bits(from) % alignof(Word) != 0) {
    std::abort();
  }
  Word word;
  memcpy(&word, from, sizeof word);
  return word;
#endif
}

template <class Word>
WEFT_ANYWHERE void store_aligned(std::byte* to, const Word& word) {
#if defined(__CUDA_ARCH__)
  *reinterpret_cast<Word*>(to) = word;
#else
  if (address_bits(to) % alignof(Word) != 0) {
    std::abort();
  }
  memcpy(to, &word, sizeof word);
#endif
}

}  // namespace weft::datatype
