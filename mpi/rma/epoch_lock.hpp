// The lock of MPI_Win_lock, in memory that the ranks of a node share. It starts as zeros.
//
// Writers take tickets. The first in line closes the lock to new readers, and holds it once the
// present generation of readers has left. Readers that come meanwhile form the next generation,
// which gets the lock before the next writer. So neither kind starves the other.
//
// A reader that holds the lock may itself be waiting for one that is shut out, by a message or
// through another lock, and a strict queue would then deadlock. So a reader that has waited for the
// reader timeout reopens the lock, which stays open until the older generation has left. The writer
// then closes it again, and the timeout grows by twice the time that this took: enough for readers
// that were only slow, and hardly longer for those that were blocked.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/async/task.hpp"
#include "base/cpu.hpp"

namespace weft::rma {

enum class LockKind : std::uint8_t { shared, exclusive };

class EpochLock {
 public:
  // What the holder needs for releasing the lock.
  struct Grant {
    LockKind kind = LockKind::shared;
    std::uint8_t generation = 0;  // Of a reader.
  };

  // One rank's request, which counts from its construction and cannot be taken back.
  class LockRequest {
   public:
    using Clock = base::Nanoseconds (*)();

    LockRequest(EpochLock& lock, LockKind kind, Clock clock = base::now);

    // Call either until the lock is held.
    bool try_take();
    base::Task<> take();

    Grant grant() const { return grant_; }

   private:
    bool try_take_shared();
    bool try_take_exclusive();

    EpochLock& lock_;
    Clock clock_;
    Grant grant_;
    std::uint32_t ticket_ = 0;

    // When a reader first found the lock closed, or a writer last did.
    base::Nanoseconds closed_at_ = 0;
  };

  void release(Grant grant);

 private:
  void grow_reader_timeout(base::Nanoseconds time_open);

  std::atomic<std::uint64_t> state_;  // A LockState.
  std::atomic<base::Nanoseconds> added_reader_timeout_;
  std::atomic<std::uint32_t> next_ticket_;
  std::atomic<std::uint32_t> served_ticket_;
};

}  // namespace weft::rma
