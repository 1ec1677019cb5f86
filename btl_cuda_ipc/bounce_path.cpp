#include "btl_cuda_ipc/bounce_path.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/slow_path.hpp"
#include "datatype/copy/copy.hpp"
#include "datatype/copy/dma_copy.hpp"

namespace weft::btl_cuda_ipc {
namespace {

// How long a direct copy stays possible: enough for a receiver that is busy launching an earlier
// copy.
constexpr base::Nanoseconds direct_copy_timeout = 6 * base::microsecond;

// A backlog is counted in bytes. A message takes as long to start as 128 KiB take to move, and the
// longest backlog as long as a context switch: weft-bench bandwidth --buffers device, with
// WEFT_GPU_IPC=0.
constexpr std::size_t cost_of_a_message = 128 * base::kibibyte;
constexpr std::size_t longest_backlog = base::mebibyte;

}  // namespace

struct BouncePath::BounceHeader {
  static constexpr auto kind = btl::PacketKind::ipc_bounce;
  base::DescriptorKey buffers;
  RemoteSource source;  // Its key and cookie hold only while the slot allows a direct copy.
  std::uint32_t use;
  std::uint16_t slot;
  InnerHeader inner_header;
};

// It takes any destination, as it must: the sender may have reused its buffer by now.
class BouncePath::BouncePayload final : public btl::RemotePayload {
 public:
  BouncePayload(BouncePath& path, Peer sender, std::shared_ptr<BounceBuffers> area,
                const BounceHeader& header)
      : path_{path},
        sender_{sender},
        area_{std::move(area)},
        slot_{area_->slot(header.slot)},
        header_{header} {}

  ~BouncePayload() override { slot_.emptied.store(header_.use, std::memory_order_release); }

  std::optional<profile::Path> own_path() const override {
    return slot_.allows_direct_copy() ? profile::Path::ipc : profile::Path::staged;
  }

  base::Task<bool> get(datatype::Buffer destination) override {
    if (!suits_direct_copy(destination)) {
      slot_.decide(DirectCopyState::declined);
    } else if (slot_.decide(DirectCopyState::taken)) {
      if (co_await path_.rendezvous_.get(sender_, header_.source, destination)) {
        co_return true;
      }
      slot_.direct_copy = DirectCopyState::declined;
    }
    path_.rendezvous_.note_receiving(sender_, header_.source.gpu, destination);
    const auto staged = area_->payload(header_.slot, destination.bytes, destination.device);
    co_await base::until([&] { return is_filled(); });
    co_await datatype::copy(destination, staged);
    co_return true;
  }

 private:
  bool suits_direct_copy(const datatype::Buffer& destination) const {
    return destination.device != nullptr && destination.device->uuid() == header_.source.gpu.uuid;
  }

  bool is_filled() const {
    if (slot_.failed.load(std::memory_order_relaxed) == header_.use) {
      base::fail(MPI_ERR_OTHER, "the sender's GPU failed while reading its buffer");
    }
    return slot_.filled.load(std::memory_order_acquire) == header_.use;
  }

  BouncePath& path_;
  Peer sender_;
  std::shared_ptr<BounceBuffers> area_;
  Slot& slot_;
  BounceHeader header_;
};

BouncePath::BouncePath(const ControlChannel& control, base::DescriptorServer& server,
                       IpcExportCache& exports, RendezvousPath& rendezvous)
    : control_{control}, server_{server}, exports_{exports}, rendezvous_{rendezvous} {
  control_.dispatcher.on(*this, &BouncePath::on_bounce);
}

bool BouncePath::send_rts(Peer peer, btl::Header header, const datatype::Buffer& payload,
                          bool shares_gpu, base::Completion& released) {
  const std::optional<std::uint32_t> index = find_free_slot(payload.bytes);
  if (!index) {
    return false;
  }
  const Receiver& receiver = receivers_[peer];
  RemoteSource source{.gpu = SenderGpu::of(*payload.device)};
  if (shares_gpu && receiver.backlog >= longest_backlog && base::now() >= receiver.declines_until) {
    source.key = exports_.expose(payload, btl::MapPolicy::when_reused);
  }
  const BounceHeader bounce{segment_->key().descriptor, source, ++uses_[*index].number,
                            static_cast<std::uint16_t>(*index), InnerHeader{header}};
  control_.scheduler.start(send(peer, bounce, payload, released), released);
  return true;
}

bool BouncePath::make_own_buffers() {
  if (own_buffers_ || !retry_limiter_.is_due()) {
    return own_buffers_ != nullptr;
  }
  try {
    const std::size_t bytes = BounceBuffers::segment_bytes();
    segment_.emplace(server_, bytes).reserve(0, bytes);
    uses_.resize(BounceBuffers::slot_count());
    own_buffers_ = std::make_unique<BounceBuffers>(segment_->map(0, bytes));
  } catch (const base::Error& error) {
    segment_.reset();
    base::announce(base::SlowPath::shared_memory_full,
                   "small GPU messages take extra copies, for want of bounce buffers: {}",
                   error.what());
  }
  return own_buffers_ != nullptr;
}

std::optional<std::uint32_t> BouncePath::find_free_slot(std::size_t bytes) {
  for (std::uint32_t index = BounceBuffers::first_slot_for(bytes);
       index < BounceBuffers::slot_count() && make_own_buffers(); ++index) {
    if (!uses_[index].filling && is_emptied(index)) {
      return index;
    }
  }
  return std::nullopt;
}

bool BouncePath::is_emptied(std::uint32_t index) const {
  return own_buffers_->slot(index).emptied.load(std::memory_order_acquire) == uses_[index].number;
}

base::Task<> BouncePath::send(Peer peer, BounceHeader header, datatype::Buffer payload,
                              base::Completion& outcome) {
  SlotUse& use = uses_[header.slot];
  Slot& slot = own_buffers_->slot(header.slot);
  LocalSource source{payload, *payload.device, outcome};
  header.source.cookie = &source;
  slot.direct_copy.store(header.source.key ? DirectCopyState::open : DirectCopyState::withdrawn,
                         std::memory_order_relaxed);
  control_.send(peer, header);

  Receiver& receiver = receivers_[peer];
  const std::size_t cost = cost_of_a_message + payload.bytes;
  use.filling = true;
  receiver.backlog += cost;
  try {
    if (co_await wait_for_direct_copy(header.slot, receiver)) {
      payload.device->last_active().note_return();
    } else {
      co_await fill(header.slot, payload);
    }
  } catch (...) {
    // The slot stays out of use, since the GPU may yet write to it.
    slot.failed.store(use.number, std::memory_order_relaxed);
    receiver.backlog -= cost;
    throw;
  }
  receiver.backlog -= cost;
  use.filling = false;
}

// After a copy engine the stream itself tells the receiver, so the sender needs no more progress.
base::Task<> BouncePath::fill(std::uint32_t index, const datatype::Buffer& payload) {
  gpu::Flag& filled = own_buffers_->slot(index).filled;
  const std::uint32_t number = uses_[index].number;
  const datatype::Buffer bounce = own_buffers_->payload(index, payload.bytes, payload.device);
  if (bounce.pinned && (datatype::suits_dma(payload) || !payload.device->has_kernels())) {
    co_await datatype::enqueue_dma(bounce, payload).finish_and_set(filled, number);
  } else {
    co_await datatype::copy(bounce, payload);
    filled.store(number, std::memory_order_release);
  }
}

// Returns true once the receiver has all that it wants, and false once it must use the slot.
base::Task<bool> BouncePath::wait_for_direct_copy(std::uint32_t index, Receiver& receiver) {
  Slot& slot = own_buffers_->slot(index);
  const base::Nanoseconds deadline = base::now() + direct_copy_timeout;
  const auto needs_attention = [&] {
    const DirectCopyState state = slot.direct_copy;
    return is_emptied(index) || (state == DirectCopyState::open ? base::now() > deadline
                                                                : state != DirectCopyState::taken);
  };
  while (slot.allows_direct_copy()) {
    co_await base::until(needs_attention);
    if (is_emptied(index)) {
      co_return true;
    }
    slot.decide(DirectCopyState::withdrawn);
  }
  // Such a receiver would wait for our next round of progress each time.
  if (slot.direct_copy == DirectCopyState::declined) {
    receiver.declines_until = base::now() + base::second;
  }
  co_return false;
}

void BouncePath::on_bounce(const BounceHeader& header, btl::Packet& packet) {
  auto area = peer_buffers_.find(packet.source);
  if (area == peer_buffers_.end()) {
    const auto attached = std::make_shared<BounceBuffers>(
        base::attach_segment({header.buffers, BounceBuffers::segment_bytes()}));
    area = peer_buffers_.emplace(packet.source, attached).first;
  }
  header.inner_header.deliver(
      control_.dispatcher, packet.source,
      std::make_unique<BouncePayload>(*this, packet.source, area->second, header));
}

}  // namespace weft::btl_cuda_ipc
