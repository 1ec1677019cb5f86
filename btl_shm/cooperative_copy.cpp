// Claims need no ordering of their own: the packet that names a generation publishes open(), and
// finish_chunk() publishes the bytes.
#include "btl_shm/cooperative_copy.hpp"

#include <algorithm>

namespace weft::btl_shm {
namespace {

// Large enough to hide the system call, and small enough that both sides end together.
constexpr std::size_t usual_chunk_bytes = 512 * base::kibibyte;

std::size_t chunk_bytes_for(std::size_t bytes) {
  const std::size_t pairs = base::divide_up(bytes, 2 * usual_chunk_bytes);
  const std::size_t chunks = 2 * std::min<std::size_t>(pairs, UINT16_MAX / 2);
  return base::round_up(base::divide_up(bytes, chunks), base::false_sharing_range);
}

}  // namespace

Chunks::Chunks(std::size_t bytes) : bytes_{bytes}, chunk_bytes_{chunk_bytes_for(bytes)} {}

std::size_t Chunks::bytes_of(std::size_t chunk) const {
  return std::min(chunk_bytes_, bytes_ - offset_of(chunk));
}

CooperativeCopy::Generation CooperativeCopy::open(std::size_t chunks) {
  const Generation previous = claims_.load(std::memory_order_relaxed).generation;
  const Generation generation{static_cast<std::uint32_t>(previous) + 1};
  finished_chunks_.store(0, std::memory_order_relaxed);
  sender_failed_.store(false, std::memory_order_relaxed);
  claims_.store({generation, 1, static_cast<std::uint16_t>(chunks)}, std::memory_order_relaxed);
  return generation;
}

std::optional<std::size_t> CooperativeCopy::claim_front() {
  Claims seen = claims_.load(std::memory_order_relaxed);
  while (seen.front < seen.back) {
    Claims next = seen;
    ++next.front;
    if (claims_.compare_exchange_weak(seen, next, std::memory_order_relaxed)) {
      return seen.front;
    }
  }
  return std::nullopt;
}

std::size_t CooperativeCopy::close() {
  Claims seen = claims_.load(std::memory_order_relaxed);
  while (seen.front < seen.back) {
    const Claims next{seen.generation, seen.back, seen.back};
    if (claims_.compare_exchange_weak(seen, next, std::memory_order_relaxed)) {
      break;
    }
  }
  return seen.back;
}

std::optional<std::size_t> CooperativeCopy::claim_back(Generation generation) {
  Claims seen = claims_.load(std::memory_order_relaxed);
  while (seen.generation == generation && seen.front < seen.back) {
    Claims next = seen;
    --next.back;
    if (claims_.compare_exchange_weak(seen, next, std::memory_order_relaxed)) {
      return next.back;
    }
  }
  return std::nullopt;
}

void CooperativeCopy::finish_chunk(bool written) {
  if (!written) {
    sender_failed_.store(true, std::memory_order_relaxed);
  }
  finished_chunks_.fetch_add(1, std::memory_order_release);
}

}  // namespace weft::btl_shm
