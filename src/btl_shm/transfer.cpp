// Claims need no ordering of their own: the packet that names a generation publishes open(), and
// settle() publishes the bytes.
#include "btl_shm/transfer.hpp"

#include <algorithm>

namespace weft::btl_shm {
namespace {

// Large enough to hide the system call, and small enough that both sides end together.
constexpr std::size_t usual_share = 512 * base::kibibyte;

std::size_t share_bytes_for(std::size_t bytes) {
  const std::size_t pairs = base::divide_up(bytes, 2 * usual_share);
  const std::size_t shares = 2 * std::min<std::size_t>(pairs, UINT16_MAX / 2);
  return base::round_up(base::divide_up(bytes, shares), base::false_sharing_range);
}

}  // namespace

Shares::Shares(std::size_t bytes) : bytes_{bytes}, share_bytes_{share_bytes_for(bytes)} {}

std::size_t Shares::bytes_of(std::size_t share) const {
  return std::min(share_bytes_, bytes_ - offset_of(share));
}

Transfer::Generation Transfer::open(std::size_t shares) {
  const Generation previous = claims_.load(std::memory_order_relaxed).generation;
  const Generation generation{static_cast<std::uint32_t>(previous) + 1};
  settled_.store(0, std::memory_order_relaxed);
  sender_failed_.store(false, std::memory_order_relaxed);
  claims_.store({generation, 1, static_cast<std::uint16_t>(shares)}, std::memory_order_relaxed);
  return generation;
}

std::optional<std::size_t> Transfer::claim_front() {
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

std::size_t Transfer::close() {
  Claims seen = claims_.load(std::memory_order_relaxed);
  while (seen.front < seen.back) {
    const Claims next{seen.generation, seen.back, seen.back};
    if (claims_.compare_exchange_weak(seen, next, std::memory_order_relaxed)) {
      break;
    }
  }
  return seen.back;
}

std::optional<std::size_t> Transfer::claim_back(Generation generation) {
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

void Transfer::settle(bool written) {
  if (!written) {
    sender_failed_.store(true, std::memory_order_relaxed);
  }
  settled_.fetch_add(1, std::memory_order_release);
}

}  // namespace weft::btl_shm
