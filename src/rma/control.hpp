// The words through which all who access one rank's part of a window keep out of each other's way.
//
// They lie in memory that the ranks of a node share, and start as zeros. A rank of the same node
// uses them itself, and the owner's server does so for the others. So every path takes the same
// locks, and any mix of paths is safe.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/bytes.hpp"
#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "rma/hatch.hpp"
#include "rma/latch.hpp"

namespace weft::rma {

enum class LockKind : std::uint8_t { shared, exclusive };

// The lock of MPI_Win_lock.
class EpochLock {
 public:
  // One rank's wish for the lock. A newcomer stands back for those who already wait, so that no
  // stream of short epochs starves them. It does so only for a while: in a strict queue, two ranks
  // that take shared locks in different orders could deadlock behind two that want exclusive ones.
  class Claim : base::Immovable {
   public:
    Claim(EpochLock& lock, LockKind kind) : lock_{lock}, kind_{kind} {}
    ~Claim();

    // Call it until it succeeds, and then no more.
    bool try_take();

   private:
    bool stands_back();

    EpochLock& lock_;
    LockKind kind_;
    bool waits_ = false;
    base::Nanoseconds courteous_until_ = 0;
  };

  void release(LockKind kind) { holders_.fetch_sub(weight_of(kind), std::memory_order_release); }

 private:
  static constexpr std::uint32_t exclusive_weight = 1U << 31;

  static std::uint32_t weight_of(LockKind kind) {
    return kind == LockKind::exclusive ? exclusive_weight : 1;
  }

  bool try_take(LockKind kind);

  std::atomic<std::uint32_t> holders_;
  std::atomic<std::uint32_t> waiters_;
};

// Some of the host memory that is attached to a dynamic window. An access that lies in none of it
// goes to the owner's server, which knows the rest. Hold the latch to use it.
class Noticeboard {
 public:
  // Does nothing if the board is full.
  void post(base::Bytes region);
  void remove(const std::byte* start);
  bool covers(base::Bytes access) const;

 private:
  struct Notice {
    std::uintptr_t start;
    std::size_t bytes;
  };

  std::size_t count_;
  std::array<Notice, 63> notices_;
};

struct Control {
  alignas(base::false_sharing_range) Latch latch;
  alignas(base::false_sharing_range) EpochLock epoch_lock;

  // How many calls of MPI_Win_complete have named the owner, ever.
  std::atomic<std::uint64_t> completions;

  alignas(base::false_sharing_range) Noticeboard attached;

  Hatch hatch;
};

}  // namespace weft::rma
