// A place in shared memory where an origin asks a rank of its node to make an access for it.
//
// The rank looks there only while it waits in MPI, and nothing wakes it. So the origin can withdraw
// a favour that has not been taken, and do the work itself. Either way it is done exactly once.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/bytes.hpp"
#include "btl_shm/peer_memory.hpp"
#include "rma/latch.hpp"
#include "rma/update.hpp"

namespace weft::rma {

// A put is an update that replaces, and a get one that keeps and fetches. The origin holds the
// target's latch if the access must be atomic.
struct Favour {
  std::byte* place;  // In the target's process.
  std::uint32_t bytes;
  std::int32_t origin;

  // The operand or the result, in the origin's process. If there is none, both are on the tray.
  btl_shm::RemoteAddress data{};
  Update update;
  bool fetches;

  std::size_t operand_bytes() const { return update.takes_operand() ? bytes : 0; }
  std::size_t result_bytes() const { return fetches ? bytes : 0; }
};

// It starts as zeros.
class Hatch {
 public:
  static constexpr std::size_t tray_bytes = 4 * base::kibibyte;

  // An origin holds this from before it fills the tray until it has emptied it.
  Latch& turn() { return turn_; }

  // Release and acquire on the state pass the favour, the tray and the place back and forth.
  void ask(const Favour& favour) {
    favour_ = favour;
    state_.store(State::asked, std::memory_order_release);
  }

  bool is_asked() const { return state_.load(std::memory_order_relaxed) == State::asked; }

  // Returns false if it is too late, and then answer() has one soon.
  bool withdraw() { return change(State::asked, State::withdrawn); }

  // Whether the favour was done.
  std::optional<bool> answer() const {
    const State state = state_.load(std::memory_order_acquire);
    return state == State::taken ? std::nullopt : std::optional{state == State::done};
  }

  // For the target, which must finish what it takes. Null if there is nothing.
  const Favour* take() { return change(State::asked, State::taken) ? &favour_ : nullptr; }
  void finish(bool done) {
    state_.store(done ? State::done : State::declined, std::memory_order_release);
  }

  // Tells the target, once, that it has come too late for a favour.
  bool take_withdrawal() { return change(State::withdrawn, State::empty); }

  Operands operands_on_tray(const Favour& favour) const {
    const base::Bytes tray{tray_};
    return {Buffer::on_host(tray.first(favour.operand_bytes())),
            Buffer::on_host(tray.subspan(favour.operand_bytes(), favour.result_bytes()))};
  }

 private:
  enum class State : std::uint8_t { empty, asked, withdrawn, taken, done, declined };

  bool change(State from, State to) {
    return state_.load(std::memory_order_relaxed) == from &&
           state_.compare_exchange_strong(from, to, std::memory_order_acquire);
  }

  alignas(base::false_sharing_range) Latch turn_;

  // An access of a word touches one cache line.
  alignas(base::false_sharing_range) std::atomic<State> state_;
  Favour favour_;
  std::array<std::byte, tray_bytes> tray_;
};

}  // namespace weft::rma
