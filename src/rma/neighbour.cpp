#include "rma/neighbour.hpp"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <utility>

#include "base/cpu.hpp"
#include "base/error.hpp"
#include "base/immovable.hpp"
#include "datatype/scratch.hpp"
#include "runtime/engine.hpp"

namespace weft::rma {
namespace {

// More costs less as a system call than on the tray, which takes a second copy and brings each line
// from another core: weft-bench put get. An update, which takes two calls, may fill the tray.
constexpr std::size_t longest_transfer_on_tray = 512;

// A waiting rank comes to its hatch well within this time, which is about that of a system call.
constexpr base::Nanoseconds patience_at_hatch = 2 * base::microsecond;
constexpr int most_accesses_skipped = 128;

// A target that begins to wait can join in at the next step.
constexpr std::size_t transfer_step_bytes = 2 * base::mebibyte;

}  // namespace

// One use of the target's hatch. It asks nothing if another origin is there.
class Neighbour::Plea : base::Immovable {
 public:
  explicit Plea(Neighbour& owner) : owner_{owner}, hatch_{owner.control_.hatch} {}

  // The target must be out of our buffers before an error leaves the call.
  ~Plea() { was_granted(); }

  // Returns whether the target has made the access.
  bool pass_on_tray(const Update& update, const Operands& operands, base::MutableBytes place) {
    if (!turn_.try_lock()) {
      return false;
    }
    const Favour favour = favour_for(update, operands, place);
    const Operands tray = hatch_.operands_on_tray(favour);
    base::copy_bytes(tray.operand.address, operands.operand.span().first(tray.operand.bytes));
    ask(favour);
    const base::Nanoseconds limit = base::now() + patience_at_hatch;
    while (hatch_.is_asked() && base::now() < limit) {
      base::relax_cpu();
    }
    if (!was_granted()) {
      return false;
    }
    base::copy_bytes(operands.result.address, tray.result.span());
    return true;
  }

  // The target is to reach the operand or the result itself.
  void ask_with_address(const Update& update, const Operands& operands, base::MutableBytes place) {
    if (!place.empty() && turn_.try_lock()) {
      Favour favour = favour_for(update, operands, place);
      favour.data = btl_shm::address_for_peer(favour.fetches ? operands.result.address
                                                             : operands.operand.address);
      ask(favour);
    }
  }

  // Withdraws the favour, or else waits for its end.
  bool was_granted() {
    if (!std::exchange(is_pending_, false)) {
      return false;
    }
    const bool was_taken = !hatch_.withdraw();
    owner_.note_answer(was_taken);
    if (was_taken) {
      owner_.progress_.wait_until([this] { return hatch_.answer().has_value(); });
    }
    return was_taken && hatch_.answer() == true;
  }

 private:
  Favour favour_for(const Update& update, const Operands& operands,
                    base::MutableBytes place) const {
    return {.place = place.data(),
            .bytes = static_cast<std::uint32_t>(place.size()),
            .origin = owner_.own_rank_,
            .update = update,
            .fetches = operands.result.bytes != 0};
  }

  void ask(const Favour& favour) {
    hatch_.ask(favour);
    is_pending_ = true;
  }

  Neighbour& owner_;
  Hatch& hatch_;
  std::unique_lock<Latch> turn_{hatch_.turn(), std::defer_lock};
  bool is_pending_ = false;
};

Neighbour::Neighbour(runtime::Communicator& communicator, const btl_shm::PeerMemory& memory,
                     Control& control)
    : progress_{communicator.engine().progress()},
      own_rank_{communicator.rank()},
      split_limit_{communicator.engine().settings().shm_split_limit},
      memory_{memory},
      control_{control} {}

std::size_t Neighbour::put(base::Bytes from, base::MutableBytes place) {
  return transfer({.kind = Update::Kind::replace}, {.operand = Buffer::on_host(from)}, place);
}

std::size_t Neighbour::get(base::MutableBytes to, base::MutableBytes place) {
  return transfer({.kind = Update::Kind::keep}, {.result = Buffer::on_host(to)}, place);
}

std::size_t Neighbour::transfer(const Update& update, const Operands& operands,
                                base::MutableBytes place) {
  if (place.size() <= longest_transfer_on_tray && hand_over(update, operands, place)) {
    return place.size();
  }
  for (std::size_t done = 0; done < place.size(); done += transfer_step_bytes) {
    const std::size_t bytes = std::min(transfer_step_bytes, place.size() - done);
    if (!transfer_step(update, operands.slice(done, bytes), place.subspan(done, bytes))) {
      return done;
    }
  }
  return place.size();
}

bool Neighbour::transfer_step(const Update& update, const Operands& operands,
                              base::MutableBytes place) {
  const std::size_t front = own_part_of(place.size(), 1);
  const Operands back = operands.slice(front, place.size() - front);
  Plea plea{*this};
  plea.ask_with_address(update, back, place.subspan(front));
  return copy(operands.slice(0, front), place.first(front)) &&
         (plea.was_granted() || copy(back, place.subspan(front)));
}

std::size_t Neighbour::update(const Update& update, const Operands& operands,
                              base::MutableBytes place) {
  const std::size_t step = update.step_bytes(false);
  for (std::size_t done = 0; done < place.size(); done += step) {
    const std::size_t bytes = std::min(step, place.size() - done);
    const std::unique_lock held = wait_for(control_.latch, progress_);
    const std::size_t updated =
        update_step(update, operands.slice(done, bytes), place.subspan(done, bytes));
    if (updated < bytes) {
      return done + updated;
    }
  }
  return place.size();
}

// The target is asked only once the front has been read, so that what is finished has no gap.
std::size_t Neighbour::update_step(const Update& update, const Operands& operands,
                                   base::MutableBytes place) {
  if (hand_over(update, operands, place)) {
    return place.size();
  }
  const bool fetches = operands.result.bytes != 0;
  const std::size_t front =
      fetches ? place.size() : own_part_of(place.size(), update.element.bytes);
  const std::size_t rest = place.size() - front;
  const datatype::Scratch scratch = datatype::Scratch::on_host(std::max(front, rest));
  const Buffer& image = scratch.buffer();

  if (!copy({.result = image.slice(0, front)}, place.first(front))) {
    return 0;
  }
  Plea plea{*this};
  plea.ask_with_address(update, operands.slice(front, rest), place.last(rest));
  write_back(update, operands.slice(0, front), image.span().first(front), place.first(front));
  if (rest == 0 || plea.was_granted()) {
    return place.size();
  }
  if (!copy({.result = image.slice(0, rest)}, place.last(rest))) {
    return front;
  }
  write_back(update, operands.slice(front, rest), image.span().first(rest), place.last(rest));
  return place.size();
}

bool Neighbour::hand_over(const Update& update, const Operands& operands,
                          base::MutableBytes place) {
  return operands.operand.bytes + operands.result.bytes <= Hatch::tray_bytes && is_worth_asking() &&
         Plea{*this}.pass_on_tray(update, operands, place);
}

bool Neighbour::copy(const Operands& operands, base::MutableBytes place) const {
  const btl_shm::RemoteAddress address = btl_shm::address_for_peer(place.data());
  return operands.result.bytes != 0 ? memory_.read(operands.result.span(), address)
                                    : memory_.write(address, operands.operand.span());
}

// Some of a failed write may have landed, so no other path can take the update over.
void Neighbour::write_back(const Update& update, const Operands& operands, base::MutableBytes image,
                           base::MutableBytes place) const {
  if (apply_on_host(update, operands, image) && !copy({.operand = Buffer::on_host(image)}, place)) {
    base::fail_with_errno("write to the target's memory");
  }
}

// All of it, unless the target is to be asked for the rest.
std::size_t Neighbour::own_part_of(std::size_t bytes, std::size_t unit) {
  return bytes > split_limit_ && is_worth_asking() ? base::round_up(bytes / 2, unit) : bytes;
}

bool Neighbour::is_worth_asking() {
  accesses_to_skip_ = std::max(accesses_to_skip_ - 1, 0);
  return accesses_to_skip_ == 0;
}

void Neighbour::note_answer(bool came) {
  accesses_to_skip_ = came ? 0 : next_skip_;
  next_skip_ = came ? 1 : std::min(2 * next_skip_, most_accesses_skipped);
}

}  // namespace weft::rma
