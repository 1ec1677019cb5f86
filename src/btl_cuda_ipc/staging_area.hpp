// A rank's shared, pinned memory, where its GPU leaves messages for its peers' GPUs to pick up.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/bytes.hpp"
#include "base/retry.hpp"
#include "base/shared_segment.hpp"
#include "datatype/buffer.hpp"
#include "gpu/context.hpp"

namespace weft::btl_cuda_ipc {

// Each word holds the number of the last use of the slot that got that far.
struct Slot {
  alignas(base::false_sharing_range) gpu::Flag filled;   // Written by the sender's GPU.
  gpu::Flag failed;                                      // By the sender, when it never will be.
  alignas(base::false_sharing_range) gpu::Flag emptied;  // By the receiver.
};

// The same view for the owner and for its peers.
class StagingArea {
 public:
  // Slots are numbered by rising capacity.
  static std::uint32_t slot_count();
  static std::size_t segment_bytes();

  // The first slot that can hold so much, or slot_count().
  static std::uint32_t first_slot_for(std::size_t bytes);

  explicit StagingArea(base::Mapping pages);

  Slot& slot(std::uint32_t index) const;

  // The front of a slot's payload. It is pinned for `device`, if that is not null and can pin it.
  datatype::Buffer payload(std::uint32_t index, std::size_t bytes, gpu::Context* device);

 private:
  bool pin(gpu::Context& context);

  base::Mapping pages_;
  std::unique_ptr<gpu::PinnedPages> pin_;
  base::Retry retry_;
};

}  // namespace weft::btl_cuda_ipc
