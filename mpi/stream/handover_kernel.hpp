// The kernels of direct calls, which move messages between GPUs with no host in between.
//
// A link has two slots in its receiver's memory, used in turn. Each slot has a byte that says that
// it is full, beside the receiver, and one that says that it has room, beside the sender. Slots
// fill and empty in order, so a stream need only wait for either byte of a pair. That wait is the
// same every time, as a graph requires; the kernels look up whose turn it is.
#pragma once

#include <cstddef>
#include <cstdint>

#include "datatype/op/reduce_kernel.hpp"
#include "datatype/portable.hpp"
#include "datatype/scalar.hpp"
#include "mpi/stream/ferry_kernel.hpp"

// The arrays here are C's, since device code cannot call std::array's members.
namespace weft::stream {

inline constexpr std::size_t most_handovers = datatype::most_reduce_operands;

// A rank's end of both links that it has with one peer for one tag.
struct LinkEnd {
  static constexpr std::uint32_t either_slot = 0x0101;

  alignas(4) std::uint8_t full[4]{};
  alignas(4) std::uint8_t room[4]{1, 1};
  std::uint32_t received = 0;
  std::uint32_t sent = 0;
  std::size_t lengths[2]{};
};

// One message, on its way into a slot or out of one.
struct Handover {
  std::byte* buffer;
  std::size_t bytes;
  std::byte* slots;
  std::size_t slot_bytes;
  LinkEnd* own;
  LinkEnd* other;
};

struct Handovers {
  bool sending;
  bool between_gpus;
  std::uint32_t count;
  std::size_t vectors;  // The messages' vectors are numbered through, counting partial ones.
  std::uint32_t* finished_blocks;
  std::uint32_t* mismatch;  // In pinned memory. Set if a message is not of the length expected.
  Handover each[most_handovers];
};

// Receives one message from every rank, and reduces them in the order of the ranks.
struct Fold {
  Handovers arrivals;
  datatype::Scalar scalar;
  datatype::ReduceArgs by_turn[2];
};

template <class Word>
WEFT_ANYWHERE void store_for_others(Word& word, Word value) {
#if defined(__CUDA_ARCH__)
  *static_cast<volatile Word*>(&word) = value;
#else
  __atomic_store_n(&word, value, __ATOMIC_RELEASE);
#endif
}

WEFT_ANYWHERE void fence([[maybe_unused]] bool between_gpus) {
#if defined(__CUDA_ARCH__)
  between_gpus ? __threadfence_system() : __threadfence();
#endif
}

WEFT_ANYWHERE std::uint32_t turn_of(const Handover& handover, bool sending) {
  return (sending ? handover.own->sent : handover.own->received) % 2;
}

// The peer may answer as soon as it sees its byte set, so ours is cleared before that.
WEFT_ANYWHERE void conclude(const Handovers& all, const Handover& handover) {
  LinkEnd& own = *handover.own;
  const std::uint32_t turn = turn_of(handover, all.sending);
  if (all.sending) {
    handover.other->lengths[turn] = handover.bytes;
  } else if (own.lengths[turn] != handover.bytes) {
    store_for_others(*all.mismatch, 1U);
  }
  ++(all.sending ? own.sent : own.received);
  store_for_others<std::uint8_t>((all.sending ? own.room : own.full)[turn], 0);
  fence(all.between_gpus);
  store_for_others<std::uint8_t>((all.sending ? handover.other->full : handover.other->room)[turn],
                                 1);
}

// The last block to get here does it. On the host the threads run in turn, and thread 0 last.
WEFT_ANYWHERE void conclude_all(const Handovers& all,
                                [[maybe_unused]] datatype::GridThread thread) {
#if defined(__CUDA_ARCH__)
  __syncthreads();
  if (const unsigned others = gridDim.x - 1; others != 0) {
    bool is_last = false;
    if (threadIdx.x == 0) {
      fence(all.between_gpus);
      is_last = atomicInc(all.finished_blocks, others) == others;
    }
    if (__syncthreads_or(is_last) == 0) {
      return;
    }
  }
  if (threadIdx.x < all.count) {
    conclude(all, all.each[threadIdx.x]);
  }
#else
  for (std::uint32_t index = 0; thread.index == 0 && index < all.count; ++index) {
    conclude(all, all.each[index]);
  }
#endif
}

WEFT_ANYWHERE void hand_over_body(const Handovers& all, datatype::GridThread thread) {
  const Handover* handover = all.each;
  std::size_t vectors_before = 0;
  for (std::size_t index = thread.index; index < all.vectors; index += thread.count) {
    for (; index - vectors_before >= vectors_in(handover->bytes); ++handover) {
      vectors_before += vectors_in(handover->bytes);
    }
    const std::size_t position = (index - vectors_before) * sizeof(datatype::Vector);
    const std::size_t left = handover->bytes - position;
    std::byte* const in_buffer = handover->buffer + position;
    std::byte* const in_slot =
        handover->slots + turn_of(*handover, all.sending) * handover->slot_bytes + position;
    store_front(all.sending ? in_slot : in_buffer,
                load_front(all.sending ? in_buffer : in_slot, left), left);
  }
  conclude_all(all, thread);
}

constexpr bool can_fold(datatype::Scalar scalar) {
  using enum datatype::Scalar;
  return scalar == integer32 || scalar == integer64 || scalar == float32 || scalar == float64;
}

WEFT_ANYWHERE void fold_body(const Fold& fold, datatype::GridThread thread) {
  const datatype::ReduceArgs& args = fold.by_turn[turn_of(fold.arrivals.each[0], false)];
  switch (fold.scalar) {
    case datatype::Scalar::integer32:
      datatype::reduce_other_elements<std::uint32_t, true>(args, thread);
      break;
    case datatype::Scalar::integer64:
      datatype::reduce_other_elements<std::uint64_t, true>(args, thread);
      break;
    case datatype::Scalar::float32:
      datatype::reduce_other_elements<float, true>(args, thread);
      break;
    default:
      datatype::reduce_other_elements<double, true>(args, thread);
  }
  conclude_all(fold.arrivals, thread);
}

}  // namespace weft::stream
