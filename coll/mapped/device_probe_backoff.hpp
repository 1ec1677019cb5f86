// Whether the next blocking call of some collective is worth trying as a mapped one first.
//
// Finding out takes an allgather, which host data must not pay for each time. So a team asks as
// long as the answer is yes, and ever more rarely while it is no. Every rank sees the same calls
// and the same answers, so all have the same hunch.
#pragma once

#include <algorithm>

namespace weft::coll {

class DeviceProbeBackoff {
 public:
  // Counts a call.
  bool is_due() {
    if (calls_to_skip_ == 0) {
      return true;
    }
    --calls_to_skip_;
    return false;
  }

  // A single call on host data among those on device data changes nothing.
  void record(bool was_device_data) {
    calls_to_skip_ = was_device_data ? 0 : next_pause_;
    next_pause_ = was_device_data ? 0 : std::min(2 * next_pause_ + 1, longest_pause);
  }

 private:
  static constexpr int longest_pause = 511;

  int calls_to_skip_ = 0;
  int next_pause_ = 0;
};

}  // namespace weft::coll
