#include "diag/profile/measurement.hpp"

#include <atomic>
#include <utility>

#include "diag/profile/counters.hpp"
#include "diag/profile/nvtx.hpp"

namespace weft::profile {
namespace {

thread_local Measurement* innermost_measurement = nullptr;

// Threads are numbered in the order of their first calls.
std::uint32_t own_thread_number() {
  static std::atomic<std::uint32_t> next{0};
  thread_local const std::uint32_t own = next++;
  return own;
}

}  // namespace

Measurement::Measurement(Call call)
    : event{.thread = own_thread_number(), .call = call},
      outer_{std::exchange(innermost_measurement, this)},
      has_range_{NvtxRanges::push(call)} {
  event.start = base::now();
  count_entry(event.start);
}

Measurement::~Measurement() {
  event.end = base::now();
  count_exit(event.call, event.bytes, event.end - event.start, outer_ == nullptr);
  Timeline::of_process().add(event, communicator);
  if (has_range_) {
    NvtxRanges::pop();
  }
  innermost_measurement = outer_;
}

Measurement* Measurement::current() {
  return innermost_measurement;
}

}  // namespace weft::profile
