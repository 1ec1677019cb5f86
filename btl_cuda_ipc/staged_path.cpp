#include "btl_cuda_ipc/staged_path.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/slow_path.hpp"
#include "datatype/copy/copy.hpp"

namespace weft::btl_cuda_ipc {
namespace {

// How long a shortcut stays open: enough for a receiver that is busy launching an earlier copy.
constexpr base::Nanoseconds patience = 6 * base::microsecond;

// Staging's cost is counted in bytes. A message takes as long to start as 128 KiB take to move:
// weft-bench bandwidth --buffers device, with WEFT_GPU_IPC=0.
constexpr std::size_t cost_of_a_message = 128 * base::kibibyte;
constexpr std::size_t longest_backlog = base::mebibyte;

}  // namespace

struct StagedPath::StagedHeader {
  static constexpr auto kind = btl::PacketKind::ipc_staged;
  base::DescriptorKey area;
  std::uint32_t slot;
  std::uint32_t use;
  Loan loan;  // Only while the slot's shortcut is open or taken.
  InnerHeader inner_header;
};

// It takes any destination, as it must: the sender may have reused its buffer by now.
class StagedPath::StagedPayload final : public btl::RemotePayload {
 public:
  StagedPayload(StagedPath& path, Peer sender, std::shared_ptr<StagingArea> area,
                const StagedHeader& header)
      : path_{path},
        sender_{sender},
        area_{std::move(area)},
        slot_{area_->slot(header.slot)},
        header_{header} {}

  ~StagedPayload() override { slot_.emptied.store(header_.use, std::memory_order_release); }

  std::optional<profile::Path> own_path() const override {
    return slot_.has_shortcut() ? profile::Path::ipc : profile::Path::staged;
  }

  base::Task<bool> get(datatype::Buffer destination) override {
    if (!suits_shortcut(destination)) {
      slot_.decide(Shortcut::declined);
    } else if (slot_.decide(Shortcut::taken)) {
      if (co_await path_.mapped_.get(sender_, header_.loan, destination)) {
        co_return true;
      }
      slot_.shortcut = Shortcut::declined;
    }
    if (destination.device != nullptr) {
      path_.peer_gpus_.note_receiving(sender_, *destination.device);
    }
    const auto staged = area_->payload(header_.slot, destination.bytes, destination.device);
    co_await base::until([&] { return is_filled(); });
    co_await datatype::copy(destination, staged);
    co_return true;
  }

 private:
  // A sender on another GPU does not know that a kernel here would cost a context switch.
  bool suits_shortcut(const datatype::Buffer& destination) const {
    const gpu::Context* context = destination.device;
    return context != nullptr &&
           (context->uuid() == header_.loan.key.gpu || !path_.peer_gpus_.is_gpu_shared(*context));
  }

  bool is_filled() const {
    if (slot_.failed.load(std::memory_order_relaxed) == header_.use) {
      base::fail(MPI_ERR_OTHER, "the sender's GPU failed while reading its buffer");
    }
    return slot_.filled.load(std::memory_order_acquire) == header_.use;
  }

  StagedPath& path_;
  Peer sender_;
  std::shared_ptr<StagingArea> area_;
  Slot& slot_;
  StagedHeader header_;
};

StagedPath::StagedPath(const ControlChannel& control, base::DescriptorServer& server,
                       PeerGpus& peer_gpus, MappedPath& mapped)
    : control_{control}, server_{server}, peer_gpus_{peer_gpus}, mapped_{mapped} {
  control_.dispatcher.on(*this, &StagedPath::on_staged);
}

bool StagedPath::send_rts(Peer peer, btl::Header header, const datatype::Buffer& payload,
                          bool with_direct_copy, base::Completion& released) {
  const std::optional<std::uint32_t> index = find_free_slot(payload.bytes);
  if (!index || !datatype::can_enqueue_copy(
                    own_area_->payload(*index, payload.bytes, payload.device), payload)) {
    return false;
  }
  Receiver& receiver = receivers_[peer];
  std::optional<Loan> loan;
  if (with_direct_copy && base::now() >= receiver.declines_until) {
    loan = mapped_.lend(payload, released);
  }
  own_area_->slot(*index).shortcut.store(loan ? Shortcut::open : Shortcut::withdrawn,
                                         std::memory_order_relaxed);
  control_.send(peer, StagedHeader{segment_->key().descriptor, *index, ++uses_[*index].number,
                                   loan.value_or(Loan{}), InnerHeader{header}});
  control_.scheduler.start(fill(*index, payload, receiver), released);
  return true;
}

bool StagedPath::is_backed_up(Peer peer) {
  return receivers_[peer].backlog >= longest_backlog;
}

bool StagedPath::make_own_area() {
  if (own_area_ || !retry_limiter_.is_due()) {
    return own_area_ != nullptr;
  }
  try {
    const std::size_t bytes = StagingArea::segment_bytes();
    segment_.emplace(server_, bytes).reserve(0, bytes);
    uses_.resize(StagingArea::slot_count());
    own_area_ = std::make_unique<StagingArea>(segment_->map(0, bytes));
  } catch (const base::Error& error) {
    segment_.reset();
    base::announce(base::SlowPath::shared_memory_full,
                   "small GPU messages take extra copies, for want of a staging area: {}",
                   error.what());
  }
  return own_area_ != nullptr;
}

std::optional<std::uint32_t> StagedPath::find_free_slot(std::size_t bytes) {
  for (std::uint32_t index = StagingArea::first_slot_for(bytes);
       index < StagingArea::slot_count() && make_own_area(); ++index) {
    if (!uses_[index].filling && is_emptied(index)) {
      return index;
    }
  }
  return std::nullopt;
}

bool StagedPath::is_emptied(std::uint32_t index) const {
  return own_area_->slot(index).emptied.load(std::memory_order_acquire) == uses_[index].number;
}

base::Task<> StagedPath::fill(std::uint32_t index, datatype::Buffer payload, Receiver& receiver) {
  SlotUse& use = uses_[index];
  Slot& slot = own_area_->slot(index);
  const std::size_t cost = cost_of_a_message + payload.bytes;
  use.filling = true;
  receiver.backlog += cost;
  try {
    if (co_await wait_for_taker(index, receiver)) {
      payload.device->last_active().note_return();
    } else {
      const auto staged = own_area_->payload(index, payload.bytes, payload.device);
      co_await datatype::enqueue_copy(staged, payload).finish_and_set(slot.filled, use.number);
    }
  } catch (...) {
    // The slot stays out of use, since the stream may yet write to it.
    slot.failed.store(use.number, std::memory_order_relaxed);
    receiver.backlog -= cost;
    throw;
  }
  receiver.backlog -= cost;
  use.filling = false;
}

// Returns true once the receiver has all that it wants, and false once the shortcut is closed.
base::Task<bool> StagedPath::wait_for_taker(std::uint32_t index, Receiver& receiver) {
  Slot& slot = own_area_->slot(index);
  const base::Nanoseconds deadline = base::now() + patience;
  const auto needs_attention = [&] {
    const Shortcut state = slot.shortcut;
    return is_emptied(index) ||
           (state == Shortcut::open ? base::now() > deadline : state != Shortcut::taken);
  };
  while (slot.has_shortcut()) {
    co_await base::until(needs_attention);
    if (is_emptied(index)) {
      co_return true;
    }
    slot.decide(Shortcut::withdrawn);
  }
  // Such a receiver would wait for our next round of progress each time.
  if (slot.shortcut == Shortcut::declined) {
    receiver.declines_until = base::now() + base::second;
  }
  co_return false;
}

void StagedPath::on_staged(const StagedHeader& header, btl::Packet& packet) {
  auto area = peer_areas_.find(packet.source);
  if (area == peer_areas_.end()) {
    const auto attached = std::make_shared<StagingArea>(
        base::attach_segment({header.area, StagingArea::segment_bytes()}));
    area = peer_areas_.emplace(packet.source, attached).first;
  }
  header.inner_header.deliver(
      control_.dispatcher, packet.source,
      std::make_unique<StagedPayload>(*this, packet.source, area->second, header));
}

}  // namespace weft::btl_cuda_ipc
