// Every change of the state is a read-modify-write, so whoever reads it with acquire order comes
// after all the holders that have released the lock.
#include "mpi/rma/epoch_lock.hpp"

#include <algorithm>

#include "base/async/scheduler.hpp"

namespace weft::rma {
namespace {

// Long enough for short epochs to end, even across a network.
constexpr base::Nanoseconds first_reader_timeout = base::millisecond;

// Beyond this the timeout at most doubles, so one very long epoch does not stall blocked readers.
constexpr base::Nanoseconds largest_early_step = 1000 * base::millisecond;

// A count of readers for each of two generations, which of them is the present one, and whether a
// writer has closed the lock. The other generation waits while the lock is closed, and is the older
// one while it is open.
struct LockState {
  static constexpr int count_bits = 31;
  static constexpr std::uint64_t generation_bit = std::uint64_t{1} << 62;
  static constexpr std::uint64_t closed_bit = std::uint64_t{1} << 63;

  // Flipping these bits opens a closed lock, and admits the readers that wait.
  static constexpr std::uint64_t opening = closed_bit | generation_bit;

  static std::uint64_t reader_of(int generation) {
    return std::uint64_t{1} << (count_bits * generation);
  }

  bool has_readers_of(int generation) const {
    return (bits >> (count_bits * generation)) % (std::uint64_t{1} << count_bits) != 0;
  }

  int present() const { return (bits & generation_bit) != 0 ? 1 : 0; }
  int other() const { return 1 - present(); }
  bool is_closed() const { return (bits & closed_bit) != 0; }
  bool is_exclusive() const { return is_closed() && !has_readers_of(present()); }

  std::uint64_t bits;
};

}  // namespace

EpochLock::LockRequest::LockRequest(EpochLock& lock, LockKind kind, Clock clock)
    : lock_{lock}, clock_{clock}, grant_{.kind = kind} {
  if (kind == LockKind::exclusive) {
    ticket_ = lock.next_ticket_.fetch_add(1, std::memory_order_relaxed);
    return;
  }
  LockState state{lock.state_.load(std::memory_order_relaxed)};
  do {
    grant_.generation = state.is_closed() ? state.other() : state.present();
  } while (!lock.state_.compare_exchange_weak(
      state.bits, state.bits + LockState::reader_of(grant_.generation), std::memory_order_relaxed));
}

bool EpochLock::LockRequest::try_take() {
  return grant_.kind == LockKind::shared ? try_take_shared() : try_take_exclusive();
}

// Until the writer has the lock, time alone ends a reader's wait, so that is part of no deadlock.
base::Task<> EpochLock::LockRequest::take() {
  if (grant_.kind == LockKind::shared) {
    co_await base::until([this] {
      return try_take() || LockState{lock_.state_.load(std::memory_order_relaxed)}.is_exclusive();
    });
  }
  co_await base::until_peers([this] { return try_take(); });
}

// No writer closes the lock while an older generation is left, so an admitted reader stays
// admitted.
bool EpochLock::LockRequest::try_take_shared() {
  LockState state{lock_.state_.load(std::memory_order_acquire)};
  if (!state.is_closed() || state.present() == grant_.generation) {
    return true;
  }
  if (state.is_exclusive()) {
    return false;
  }
  const base::Nanoseconds now = clock_();
  if (closed_at_ == 0) {
    closed_at_ = now;
  }
  return now - closed_at_ >
             first_reader_timeout + lock_.added_reader_timeout_.load(std::memory_order_relaxed) &&
         lock_.state_.compare_exchange_strong(state.bits, state.bits ^ LockState::opening,
                                              std::memory_order_acquire);
}

bool EpochLock::LockRequest::try_take_exclusive() {
  if (lock_.served_ticket_.load(std::memory_order_acquire) != ticket_) {
    return false;
  }
  LockState state{lock_.state_.load(std::memory_order_acquire)};
  while (!state.is_closed()) {
    if (state.has_readers_of(state.other())) {
      return false;
    }
    if (lock_.state_.compare_exchange_weak(state.bits, state.bits | LockState::closed_bit,
                                           std::memory_order_acquire)) {
      state.bits |= LockState::closed_bit;
      if (closed_at_ != 0) {
        lock_.grow_reader_timeout(clock_() - closed_at_);
      }
    }
  }
  if (state.is_exclusive()) {
    lock_.added_reader_timeout_.store(0, std::memory_order_relaxed);
    return true;
  }
  closed_at_ = clock_();
  return false;
}

void EpochLock::grow_reader_timeout(base::Nanoseconds time_open) {
  const base::Nanoseconds added = added_reader_timeout_.load(std::memory_order_relaxed);
  const base::Nanoseconds step = std::min(2 * time_open, std::max(added, largest_early_step));
  added_reader_timeout_.store(added + step, std::memory_order_relaxed);
}

void EpochLock::release(Grant grant) {
  if (grant.kind == LockKind::shared) {
    state_.fetch_sub(LockState::reader_of(grant.generation), std::memory_order_release);
    return;
  }
  state_.fetch_xor(LockState::opening, std::memory_order_release);
  served_ticket_.store(served_ticket_.load(std::memory_order_relaxed) + 1,
                       std::memory_order_release);
}

}  // namespace weft::rma
