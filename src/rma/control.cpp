#include "rma/control.hpp"

#include <algorithm>
#include <span>

#include "datatype/portable.hpp"

namespace weft::rma {
namespace {

// Long enough for the short epochs that hold the lock to end, even across a network.
constexpr base::Nanoseconds courtesy = base::millisecond;

}  // namespace

EpochLock::Claim::~Claim() {
  if (waits_) {
    lock_.waiters_.fetch_sub(1, std::memory_order_relaxed);
  }
}

bool EpochLock::Claim::try_take() {
  if (!waits_ && stands_back()) {
    return false;
  }
  if (lock_.try_take(kind_)) {
    return true;
  }
  if (!waits_) {
    waits_ = true;
    lock_.waiters_.fetch_add(1, std::memory_order_relaxed);
  }
  return false;
}

bool EpochLock::Claim::stands_back() {
  if (lock_.waiters_.load(std::memory_order_relaxed) == 0) {
    return false;
  }
  const base::Nanoseconds now = base::now();
  if (courteous_until_ == 0) {
    courteous_until_ = now + courtesy;
  }
  return now < courteous_until_;
}

bool EpochLock::try_take(LockKind kind) {
  const std::uint32_t limit = kind == LockKind::exclusive ? 1 : exclusive_weight;
  std::uint32_t holders = holders_.load(std::memory_order_relaxed);
  while (holders < limit) {
    if (holders_.compare_exchange_weak(holders, holders + weight_of(kind),
                                       std::memory_order_acquire)) {
      return true;
    }
  }
  return false;
}

void Noticeboard::post(base::Bytes region) {
  if (count_ < notices_.size()) {
    notices_[count_++] = {datatype::address_bits(region.data()), region.size()};
  }
}

void Noticeboard::remove(const std::byte* start) {
  const std::span posted{notices_.data(), count_};
  const auto found = std::ranges::find(posted, datatype::address_bits(start), &Notice::start);
  if (found != posted.end()) {
    *found = notices_[--count_];
  }
}

bool Noticeboard::covers(base::Bytes access) const {
  return std::ranges::any_of(std::span{notices_.data(), count_}, [&](const Notice& notice) {
    const std::size_t offset = datatype::address_bits(access.data()) - notice.start;
    return offset < notice.bytes && access.size() <= notice.bytes - offset;
  });
}

}  // namespace weft::rma
