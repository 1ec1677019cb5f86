#include "btl_cuda_ipc/staged_path.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/slow_path.hpp"
#include "btl_cuda_ipc/peer_gpus.hpp"
#include "datatype/copy.hpp"

namespace weft::btl_cuda_ipc {

struct StagedPath::StagedHeader {
  static constexpr auto kind = btl::PacketKind::ipc_staged;
  base::SegmentKey area;
  std::uint32_t slot;
  std::uint32_t use;
  Enclosure offered;
};

// It takes any destination, as it must: the sender may have reused its buffer by now.
class StagedPath::StagedOffer final : public btl::Offer {
 public:
  StagedOffer(PeerGpus& peer_gpus, Peer sender, std::shared_ptr<StagingArea> area,
              const StagedHeader& header)
      : peer_gpus_{peer_gpus},
        sender_{sender},
        area_{std::move(area)},
        index_{header.slot},
        use_{header.use} {}

  ~StagedOffer() override { area_->slot(index_).emptied.store(use_, std::memory_order_release); }

  std::optional<profile::Path> own_path() const override { return profile::Path::staged; }

  base::Task<bool> fetch(datatype::Buffer destination) override {
    if (destination.device != nullptr) {
      peer_gpus_.note_receiving(sender_, *destination.device);
    }
    const datatype::Buffer staged = area_->payload(index_, destination.bytes, destination.device);
    const Slot& slot = area_->slot(index_);
    co_await base::until([&] {
      if (slot.failed.load(std::memory_order_relaxed) == use_) {
        base::fail(MPI_ERR_OTHER, "the sender's GPU failed while reading its buffer");
      }
      return slot.filled.load(std::memory_order_acquire) == use_;
    });
    co_await datatype::copy(destination, staged);
    co_return true;
  }

 private:
  PeerGpus& peer_gpus_;
  Peer sender_;
  std::shared_ptr<StagingArea> area_;
  std::uint32_t index_;
  std::uint32_t use_;
};

StagedPath::StagedPath(const Carrier& carrier, base::DescriptorServer& server, PeerGpus& peer_gpus)
    : carrier_{carrier}, server_{server}, peer_gpus_{peer_gpus} {
  carrier_.dispatcher.on(*this, &StagedPath::on_staged);
}

bool StagedPath::offer(Peer peer, btl::Header header, const datatype::Buffer& payload,
                       base::Completion& released) {
  const std::optional<std::uint32_t> index = find_free_slot(payload.bytes);
  if (!index) {
    return false;
  }
  const datatype::Buffer staged = own_area_->payload(*index, payload.bytes, payload.device);
  if (!datatype::can_enqueue_copy(staged, payload)) {
    return false;
  }
  gpu::Stream& stream = datatype::enqueue_copy(staged, payload);
  const std::uint32_t use = ++uses_[*index].number;
  carrier_.send(peer, StagedHeader{segment_->key(), *index, use, Enclosure{header}});
  carrier_.scheduler.start(fill(*index, stream), released);
  return true;
}

bool StagedPath::make_own_area() {
  if (own_area_ || !retry_.is_due()) {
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
    const gpu::Flag& emptied = own_area_->slot(index).emptied;
    if (!uses_[index].filling && emptied.load(std::memory_order_acquire) == uses_[index].number) {
      return index;
    }
  }
  return std::nullopt;
}

base::Task<> StagedPath::fill(std::uint32_t index, gpu::Stream& stream) {
  SlotUse& use = uses_[index];
  Slot& slot = own_area_->slot(index);
  use.filling = true;
  try {
    co_await stream.finish_and_set(slot.filled, use.number);
  } catch (...) {
    // The slot stays out of use, since the stream may yet write to it.
    slot.failed.store(use.number, std::memory_order_relaxed);
    throw;
  }
  use.filling = false;
}

void StagedPath::on_staged(const StagedHeader& header, btl::Packet& packet) {
  auto area = peer_areas_.find(packet.source);
  if (area == peer_areas_.end()) {
    const auto attached = std::make_shared<StagingArea>(base::attach_segment(header.area));
    area = peer_areas_.emplace(packet.source, attached).first;
  }
  header.offered.deliver(
      carrier_.dispatcher, packet.source,
      std::make_unique<StagedOffer>(peer_gpus_, packet.source, area->second, header));
}

}  // namespace weft::btl_cuda_ipc
