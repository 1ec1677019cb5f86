// A rank's shared, pinned memory, where its GPU leaves messages for its peers' GPUs to pick up.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <future>
#include <memory>

#include "base/bytes.hpp"
#include "base/immovable.hpp"
#include "base/os/shared_segment.hpp"
#include "base/rate_limiter.hpp"
#include "datatype/buffer.hpp"
#include "gpu/context.hpp"

namespace weft::btl_cuda_ipc {

// Whether the receiver may copy straight from the sender's buffer, and so leave the slot unused.
// Whichever side first changes `open` decides.
enum class DirectCopyState : std::uint32_t { open, taken, withdrawn, declined };

// Each flag holds the number of the last use of the slot that got that far.
struct Slot {
  alignas(base::false_sharing_range) gpu::Flag filled;   // Written by the sender's GPU.
  gpu::Flag failed;                                      // By the sender, when it never will be.
  alignas(base::false_sharing_range) gpu::Flag emptied;  // By the receiver.
  std::atomic<DirectCopyState> direct_copy;

  bool allows_direct_copy() const {
    const DirectCopyState state = direct_copy;
    return state == DirectCopyState::open || state == DirectCopyState::taken;
  }

  bool decide(DirectCopyState decision) {
    DirectCopyState expected = DirectCopyState::open;
    return direct_copy.compare_exchange_strong(expected, decision);
  }
};

// The same view for the owner and for its peers.
class BounceBuffers : base::Immovable {
 public:
  // Slots are numbered by rising capacity.
  static std::uint32_t slot_count();
  static std::size_t segment_bytes();

  // The first slot that can hold so much, or slot_count().
  static std::uint32_t first_slot_for(std::size_t bytes);

  explicit BounceBuffers(base::Mapping pages);
  ~BounceBuffers();

  Slot& slot(std::uint32_t index) const;

  // The front of a slot's payload. It is pinned for `device`, if that is not null and can pin it.
  datatype::Buffer payload(std::uint32_t index, std::size_t bytes, gpu::Context* device);

 private:
  bool pin(gpu::Context& context);

  base::Mapping pages_;
  std::shared_ptr<gpu::PinnedPages> pin_;
  std::shared_future<std::shared_ptr<gpu::PinnedPages>> pinning_;  // While CUDA holds it up.
  gpu::DriverThread* driver_thread_ = nullptr;                     // Once it has been asked.
  gpu::Context* context_ = nullptr;
  base::RateLimiter retry_limiter_;
};

}  // namespace weft::btl_cuda_ipc
