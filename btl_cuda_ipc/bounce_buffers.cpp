#include "btl_cuda_ipc/bounce_buffers.hpp"

#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/slow_path.hpp"
#include "btl/transport.hpp"
#include "gpu/driver_thread.hpp"
#include "gpu/pending_stream_wait.hpp"

namespace weft::btl_cuda_ipc {
namespace {

struct SizeClass {
  std::size_t capacity;
  std::uint32_t slots;
};

// 4 MiB in all, which each peer takes about 3 ms to pin, once.
constexpr std::array<SizeClass, 3> size_classes{{
    {4 * base::kibibyte, 128},
    {32 * base::kibibyte, 48},
    {btl::host_chunk_bytes, 8},
}};

// The flags come first, and take whole pages of any size that Linux has.
constexpr std::size_t flag_bytes = 64 * base::kibibyte;

struct Position {
  std::uint32_t slot = 0;
  std::size_t offset = flag_bytes;
};

// Skips the size classes for which `skip(class, its first slot)` holds.
template <class Skip>
constexpr std::pair<Position, std::size_t> skip_classes(Skip skip) {
  Position position;
  for (const SizeClass& size_class : size_classes) {
    if (!skip(size_class, position.slot)) {
      return {position, size_class.capacity};
    }
    position.slot += size_class.slots;
    position.offset += size_class.slots * size_class.capacity;
  }
  return {position, 0};
}

constexpr Position end = skip_classes([](SizeClass, std::uint32_t) { return true; }).first;
static_assert(end.slot * sizeof(Slot) <= flag_bytes);

std::size_t offset_of(std::uint32_t slot) {
  const auto [first, capacity] = skip_classes([slot](SizeClass size_class, std::uint32_t start) {
    return slot >= start + size_class.slots;
  });
  return first.offset + (slot - first.slot) * capacity;
}

}  // namespace

std::uint32_t BounceBuffers::slot_count() {
  return end.slot;
}

std::size_t BounceBuffers::segment_bytes() {
  return end.offset;
}

std::uint32_t BounceBuffers::first_slot_for(std::size_t bytes) {
  const auto too_small = [bytes](SizeClass size_class, std::uint32_t /*start*/) {
    return size_class.capacity < bytes;
  };
  return skip_classes(too_small).first.slot;
}

BounceBuffers::BounceBuffers(base::Mapping pages) : pages_{std::move(pages)} {}

BounceBuffers::~BounceBuffers() {
  if (driver_thread_ == nullptr) {
    return;
  }
  auto pages = std::make_shared<base::Mapping>(std::move(pages_));
  context_->defer_free([driver_thread = driver_thread_, pin = std::move(pin_),
                        pinning = std::move(pinning_), pages]() mutable {
    driver_thread->drain();
    pinning = {};
    pin.reset();
  });
}

Slot& BounceBuffers::slot(std::uint32_t index) const {
  return reinterpret_cast<Slot*>(pages_.data())[index];
}

datatype::Buffer BounceBuffers::payload(std::uint32_t index, std::size_t bytes,
                                        gpu::Context* device) {
  return {.address = pages_.data() + offset_of(index),
          .bytes = bytes,
          .pinned = device != nullptr && pin(*device)};
}

bool BounceBuffers::pin(gpu::Context& context) {
  if (pin_ && (pin_->belongs_to(context) || pin_->still_pinned())) {
    return true;
  }
  if (!pinning_.valid() && (pin_ || retry_limiter_.is_due())) {
    pin_.reset();
    context_ = &context;
    driver_thread_ = &context.driver_thread();
    pinning_ = driver_thread_->submit([&context, pages = pages_.bytes()] {
      return std::make_shared<gpu::PinnedPages>(context, pages);
    });
  }
  if (!pinning_.valid() || !gpu::is_ready(pinning_)) {
    return false;
  }
  try {
    pin_ = std::exchange(pinning_, {}).get();
  } catch (const base::Error& error) {
    // The caller has a slower way, which reports any fault that is more than a shortage.
    if (error.code() == MPI_ERR_NO_MEM) {
      base::announce(
          base::SlowPath::no_pinning,
          "small GPU messages take an extra copy, because their bounce buffers cannot be "
          "pinned: {}",
          error.what());
    }
    return false;
  }
  return true;
}

}  // namespace weft::btl_cuda_ipc
