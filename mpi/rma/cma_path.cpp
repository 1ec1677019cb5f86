#include "mpi/rma/cma_path.hpp"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <utility>

#include "base/cpu.hpp"
#include "base/error.hpp"
#include "base/immovable.hpp"
#include "datatype/copy/scratch.hpp"
#include "runtime/engine.hpp"

namespace weft::rma {
namespace {

// More costs less as a system call than inline, which takes a second copy and brings each line from
// another core: weft-bench put get. An accumulate takes two system calls, and may fill the slot.
constexpr std::size_t longest_inline_transfer = 512;

// A waiting target polls its slot well within this time, which is about that of a system call.
constexpr base::Nanoseconds assist_timeout = 2 * base::microsecond;

// A target that begins to wait can join in at the next step.
constexpr std::size_t transfer_step_bytes = 2 * base::mebibyte;

}  // namespace

// One use of the target's assist slot. It requests nothing if another origin holds the slot.
class CmaPath::PendingAssist : base::Immovable {
 public:
  explicit PendingAssist(CmaPath& owner)
      : owner_{owner}, assist_slot_{owner.control_.assist_slot} {}

  // The target must be done with our buffers before an error leaves the call.
  ~PendingAssist() { was_performed(); }

  // Returns whether the target has made the access.
  bool request_inline(const Accumulate& accumulate, const Operands& operands,
                      base::MutableBytes target_buffer) {
    if (!origin_lock_.try_lock()) {
      return false;
    }
    const AssistRequest assist = assist_for(accumulate, operands, target_buffer);
    const Operands inline_data = assist_slot_.inline_operands(assist);
    base::copy_bytes(inline_data.operand.address,
                     operands.operand.span().first(inline_data.operand.bytes));
    ask(assist);
    const base::Nanoseconds limit = base::now() + assist_timeout;
    while (assist_slot_.is_asked() && base::now() < limit) {
      base::relax_cpu();
    }
    if (!was_performed()) {
      return false;
    }
    base::copy_bytes(operands.result.address, inline_data.result.span());
    return true;
  }

  // The target is to read the operand or write the result with CMA.
  void ask_with_address(const Accumulate& accumulate, const Operands& operands,
                        base::MutableBytes target_buffer) {
    if (!target_buffer.empty() && origin_lock_.try_lock()) {
      AssistRequest assist = assist_for(accumulate, operands, target_buffer);
      assist.data = base::address_for_peer(assist.fetches ? operands.result.address
                                                          : operands.operand.address);
      ask(assist);
    }
  }

  // Withdraws the request, or else waits for its end.
  bool was_performed() {
    if (!std::exchange(is_pending_, false)) {
      return false;
    }
    const bool was_taken = !assist_slot_.withdraw();
    owner_.assist_backoff_.record(was_taken);
    if (was_taken) {
      owner_.progress_.wait_until([this] { return assist_slot_.answer().has_value(); });
    }
    return was_taken && assist_slot_.answer() == true;
  }

 private:
  AssistRequest assist_for(const Accumulate& accumulate, const Operands& operands,
                           base::MutableBytes target_buffer) const {
    return {.target_buffer = target_buffer.data(),
            .bytes = static_cast<std::uint32_t>(target_buffer.size()),
            .origin = owner_.own_rank_,
            .accumulate = accumulate,
            .fetches = operands.result.bytes != 0};
  }

  void ask(const AssistRequest& assist) {
    assist_slot_.ask(assist);
    is_pending_ = true;
  }

  CmaPath& owner_;
  AssistSlot& assist_slot_;
  std::unique_lock<SpinLock> origin_lock_{assist_slot_.origin_lock(), std::defer_lock};
  bool is_pending_ = false;
};

CmaPath::CmaPath(mpi::Communicator& communicator, const base::CmaPeer& memory, Control& control)
    : progress_{communicator.engine().progress()},
      own_rank_{communicator.rank()},
      split_limit_{communicator.engine().settings().shm_split_limit},
      memory_{memory},
      control_{control} {}

std::size_t CmaPath::put(base::Bytes from, base::MutableBytes target_buffer) {
  return transfer({.kind = Accumulate::Kind::replace}, {.operand = Buffer::on_host(from)},
                  target_buffer);
}

std::size_t CmaPath::get(base::MutableBytes to, base::MutableBytes target_buffer) {
  return transfer({.kind = Accumulate::Kind::no_op}, {.result = Buffer::on_host(to)},
                  target_buffer);
}

std::size_t CmaPath::transfer(const Accumulate& accumulate, const Operands& operands,
                              base::MutableBytes target_buffer) {
  if (target_buffer.size() <= longest_inline_transfer &&
      try_inline_assist(accumulate, operands, target_buffer)) {
    return target_buffer.size();
  }
  for (std::size_t done = 0; done < target_buffer.size(); done += transfer_step_bytes) {
    const std::size_t bytes = std::min(transfer_step_bytes, target_buffer.size() - done);
    if (!transfer_step(accumulate, operands.slice(done, bytes),
                       target_buffer.subspan(done, bytes))) {
      return done;
    }
  }
  return target_buffer.size();
}

bool CmaPath::transfer_step(const Accumulate& accumulate, const Operands& operands,
                            base::MutableBytes target_buffer) {
  const std::size_t front = own_part_of(target_buffer.size(), 1);
  const Operands back = operands.slice(front, target_buffer.size() - front);
  PendingAssist pending{*this};
  pending.ask_with_address(accumulate, back, target_buffer.subspan(front));
  return copy(operands.slice(0, front), target_buffer.first(front)) &&
         (pending.was_performed() || copy(back, target_buffer.subspan(front)));
}

std::size_t CmaPath::accumulate(const Accumulate& accumulate, const Operands& operands,
                                base::MutableBytes target_buffer) {
  const std::size_t step = accumulate.step_bytes(false);
  for (std::size_t done = 0; done < target_buffer.size(); done += step) {
    const std::size_t bytes = std::min(step, target_buffer.size() - done);
    const std::unique_lock held = wait_for(control_.spin_lock, progress_);
    const std::size_t accumulated = accumulate_step(accumulate, operands.slice(done, bytes),
                                                    target_buffer.subspan(done, bytes));
    if (accumulated < bytes) {
      return done + accumulated;
    }
  }
  return target_buffer.size();
}

// The target is asked only once the front has been read, so that what is finished has no gap.
std::size_t CmaPath::accumulate_step(const Accumulate& accumulate, const Operands& operands,
                                     base::MutableBytes target_buffer) {
  if (try_inline_assist(accumulate, operands, target_buffer)) {
    return target_buffer.size();
  }
  const bool fetches = operands.result.bytes != 0;
  const std::size_t front =
      fetches ? target_buffer.size() : own_part_of(target_buffer.size(), accumulate.element.bytes);
  const std::size_t rest = target_buffer.size() - front;
  const datatype::Scratch scratch = datatype::Scratch::on_host(std::max(front, rest));
  const Buffer& image = scratch.buffer();

  if (!copy({.result = image.slice(0, front)}, target_buffer.first(front))) {
    return 0;
  }
  PendingAssist pending{*this};
  pending.ask_with_address(accumulate, operands.slice(front, rest), target_buffer.last(rest));
  write_back(accumulate, operands.slice(0, front), image.span().first(front),
             target_buffer.first(front));
  if (rest == 0 || pending.was_performed()) {
    return target_buffer.size();
  }
  if (!copy({.result = image.slice(0, rest)}, target_buffer.last(rest))) {
    return front;
  }
  write_back(accumulate, operands.slice(front, rest), image.span().first(rest),
             target_buffer.last(rest));
  return target_buffer.size();
}

bool CmaPath::try_inline_assist(const Accumulate& accumulate, const Operands& operands,
                                base::MutableBytes target_buffer) {
  return operands.operand.bytes + operands.result.bytes <= AssistSlot::most_inline_bytes &&
         assist_backoff_.is_due() &&
         PendingAssist{*this}.request_inline(accumulate, operands, target_buffer);
}

bool CmaPath::copy(const Operands& operands, base::MutableBytes target_buffer) const {
  const base::RemoteAddress address = base::address_for_peer(target_buffer.data());
  return operands.result.bytes != 0 ? memory_.read(operands.result.span(), address)
                                    : memory_.write(address, operands.operand.span());
}

// Some of a failed write may have landed, so no other path can take the accumulate over.
void CmaPath::write_back(const Accumulate& accumulate, const Operands& operands,
                         base::MutableBytes image, base::MutableBytes target_buffer) const {
  if (apply_on_host(accumulate, operands, image) &&
      !copy({.operand = Buffer::on_host(image)}, target_buffer)) {
    base::fail_with_errno("write to the target's memory");
  }
}

// All the bytes, unless the target is to be asked for the rest.
std::size_t CmaPath::own_part_of(std::size_t bytes, std::size_t unit) {
  return bytes > split_limit_ && assist_backoff_.is_due() ? base::round_up(bytes / 2, unit) : bytes;
}

}  // namespace weft::rma
