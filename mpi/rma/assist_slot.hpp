// Target assist: a slot in shared memory where an origin asks a target on its node for an access.
//
// The target polls the slot only while it waits in MPI, and nothing wakes it. So the origin can
// withdraw a request that has not been taken, and make the access itself. It is made exactly once.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/bytes.hpp"
#include "base/os/cma.hpp"
#include "mpi/rma/accumulate.hpp"
#include "mpi/rma/spin_lock.hpp"

namespace weft::rma {

// A put is an accumulate that replaces, and a get is a no-op that fetches. The origin holds the
// target's spin lock if the access must be atomic.
struct AssistRequest {
  std::byte* target_buffer;  // In the target's process.
  std::uint32_t bytes;
  std::int32_t origin;

  // The operand or the result, in the origin's process. If there is none, both are inline.
  base::RemoteAddress data{};
  Accumulate accumulate;
  bool fetches;

  std::size_t operand_bytes() const { return accumulate.takes_operand() ? bytes : 0; }
  std::size_t result_bytes() const { return fetches ? bytes : 0; }
};

// It starts as zeros.
class AssistSlot {
 public:
  static constexpr std::size_t most_inline_bytes = 4 * base::kibibyte;

  // An origin holds this from before it writes the inline data until it has read the result.
  SpinLock& origin_lock() { return origin_lock_; }

  // Release and acquire on the state pass the request, the inline data and the target buffer back
  // and forth.
  void ask(const AssistRequest& assist) {
    assist_ = assist;
    state_.store(State::asked, std::memory_order_release);
  }

  bool is_asked() const { return state_.load(std::memory_order_relaxed) == State::asked; }

  // Returns false if the target has taken the request, and then answer() soon has a value.
  bool withdraw() { return change(State::asked, State::withdrawn); }

  // Whether the target has made the access; empty while it is still at work.
  std::optional<bool> answer() const {
    const State state = state_.load(std::memory_order_acquire);
    return state == State::taken ? std::nullopt : std::optional{state == State::done};
  }

  // For the target, which must finish what it takes. Null if there is nothing.
  const AssistRequest* take() { return change(State::asked, State::taken) ? &assist_ : nullptr; }
  void finish(bool done) {
    state_.store(done ? State::done : State::declined, std::memory_order_release);
  }

  // Tells the target, once, that a request was withdrawn before the target took it.
  bool take_withdrawal() { return change(State::withdrawn, State::empty); }

  Operands inline_operands(const AssistRequest& assist) const {
    const base::Bytes inline_data{inline_data_};
    return {Buffer::on_host(inline_data.first(assist.operand_bytes())),
            Buffer::on_host(inline_data.subspan(assist.operand_bytes(), assist.result_bytes()))};
  }

 private:
  enum class State : std::uint8_t { empty, asked, withdrawn, taken, done, declined };

  bool change(State from, State to) {
    return state_.load(std::memory_order_relaxed) == from &&
           state_.compare_exchange_strong(from, to, std::memory_order_acquire);
  }

  alignas(base::false_sharing_range) SpinLock origin_lock_;

  // An access of a word touches one cache line.
  alignas(base::false_sharing_range) std::atomic<State> state_;
  AssistRequest assist_;
  std::array<std::byte, most_inline_bytes> inline_data_;
};

}  // namespace weft::rma
