// The kernels that carry data between a program's device buffers and pinned host memory, and then
// tell the host so.
#pragma once

#include <cstddef>
#include <cstdint>

#include "datatype/copy/pack_kernel.hpp"
#include "datatype/portable.hpp"

// The arrays here are C's, since device code cannot call std::array's members.
namespace weft::stream {

inline constexpr unsigned ferry_threads = 1024;
inline constexpr unsigned ferry_loads_in_flight = 2;
inline constexpr std::size_t most_ferried_runs = 8;

// A value for a word of pinned memory. Only a grid of one block can give it.
struct Signal {
  std::uint32_t* word = nullptr;
  std::uint32_t value = 0;
  bool publishes_data = false;  // The host will read what the kernel has written.
};

// A receive is enqueued before its length is known, so the kernel reads that from `arrived`.
struct FerriedRun {
  std::byte* to;
  const std::byte* from;
  std::size_t bytes;
  const std::size_t* arrived;  // Null if all the bytes count.
};

struct FerryRuns {
  Signal signal;
  std::size_t vectors;  // The runs' vectors are numbered through, counting partial ones.
  FerriedRun runs[most_ferried_runs];
};

struct FerryLayout {
  Signal signal;
  datatype::InlinePack pack;
  const datatype::FlatBlock* table;  // Null if the blocks are those in `pack`.
  const std::size_t* arrived;
};

WEFT_ANYWHERE std::size_t vectors_in(std::size_t bytes) {
  return (bytes + sizeof(datatype::Vector) - 1) / sizeof(datatype::Vector);
}

// Both take one vector's worth at most, in the widest words that address and size allow.
WEFT_ANYWHERE datatype::Vector load_front(const std::byte* from, std::size_t bytes) {
  using datatype::Vector;
  if (bytes >= sizeof(Vector) && datatype::address_bits(from) % sizeof(Vector) == 0) {
    return datatype::load_aligned<Vector>(from);
  }
  const bool in_words = (datatype::address_bits(from) | bytes) % sizeof(std::uint32_t) == 0;
  std::uint32_t words[4]{};
  WEFT_UNROLLED
  for (unsigned offset = 0; offset < sizeof(Vector); ++offset) {
    if (offset < bytes && !in_words) {
      words[offset / 4] |= static_cast<std::uint32_t>(from[offset]) << (offset % 4 * 8);
    } else if (offset < bytes && offset % 4 == 0) {
      words[offset / 4] = datatype::load_aligned<std::uint32_t>(from + offset);
    }
  }
  return datatype::same_bits<Vector>(words);
}

WEFT_ANYWHERE void store_front(std::byte* to, datatype::Vector vector, std::size_t bytes) {
  using datatype::Vector;
  if (bytes >= sizeof(Vector) && datatype::address_bits(to) % sizeof(Vector) == 0) {
    datatype::store_aligned(to, vector);
    return;
  }
  const bool in_words = (datatype::address_bits(to) | bytes) % sizeof(std::uint32_t) == 0;
  WEFT_UNROLLED
  for (unsigned offset = 0; offset < sizeof(Vector); ++offset) {
    const std::uint64_t bits = (offset < 8 ? vector.low : vector.high) >> (offset % 8 * 8);
    if (offset < bytes && !in_words) {
      to[offset] = static_cast<std::byte>(bits);
    } else if (offset < bytes && offset % 4 == 0) {
      datatype::store_aligned(to + offset, static_cast<std::uint32_t>(bits));
    }
  }
}

// On the host the threads run one after another, and thread 0 last.
WEFT_ANYWHERE void give(const Signal& signal, datatype::GridThread thread) {
  if (signal.word == nullptr) {
    return;
  }
#if defined(__CUDA_ARCH__)
  __syncthreads();
  if (thread.index == 0) {
    if (signal.publishes_data) {
      __threadfence_system();
    }
    *static_cast<volatile std::uint32_t*>(signal.word) = signal.value;
  }
#else
  if (thread.index == 0) {
    __atomic_store_n(signal.word, signal.value, __ATOMIC_RELEASE);
  }
#endif
}

// A vector on its way. It is read together with its run's length and not after it, because each
// read across the bus takes a microsecond.
struct Cargo {
  WEFT_ANYWHERE void load(const FerryRuns& ferry, std::size_t index) {
    const FerriedRun* run = ferry.runs;
    for (; index >= vectors_in(run->bytes); ++run) {
      index -= vectors_in(run->bytes);
    }
    to = run->to;
    position = index * sizeof vector;
    end = run->arrived != nullptr ? *run->arrived : run->bytes;
    vector = load_front(run->from + position, run->bytes - position);
  }

  WEFT_ANYWHERE void store() const {
    if (position < end) {
      store_front(to + position, vector, end - position);
    }
  }

  datatype::Vector vector{};
  std::byte* to = nullptr;
  std::size_t position = 0;
  std::size_t end = 0;
};

WEFT_ANYWHERE void ferry_runs_body(const FerryRuns& ferry, datatype::GridThread thread) {
  for (std::size_t first = thread.index; first < ferry.vectors;
       first += ferry_loads_in_flight * thread.count) {
    Cargo cargo[ferry_loads_in_flight];
    WEFT_UNROLLED
    for (unsigned slot = 0; slot < ferry_loads_in_flight; ++slot) {
      if (first + slot * thread.count < ferry.vectors) {
        cargo[slot].load(ferry, first + slot * thread.count);
      }
    }
    WEFT_UNROLLED
    for (const Cargo& loaded : cargo) {
      loaded.store();
    }
  }
  give(ferry.signal, thread);
}

WEFT_ANYWHERE void ferry_layout_body(const FerryLayout& ferry, datatype::GridThread thread) {
  datatype::TablePack pack{ferry.pack.args,
                           ferry.table != nullptr ? ferry.table : ferry.pack.blocks};
  if (ferry.arrived != nullptr) {
    pack.args.bytes = *ferry.arrived;
  }
  datatype::pack_body(pack, thread);
  give(ferry.signal, thread);
}

}  // namespace weft::stream
