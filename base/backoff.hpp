// Exponential back-off: while an attempt fails, it skips 0, 1, 3, 7 and so on occasions.
#pragma once

#include <algorithm>

namespace weft::base {

template <int most_skipped>
class Backoff {
 public:
  // Counts an occasion.
  bool is_due() {
    if (to_skip_ == 0) {
      return true;
    }
    --to_skip_;
    return false;
  }

  void record(bool succeeded) {
    to_skip_ = succeeded ? 0 : next_skip_;
    next_skip_ = succeeded ? 0 : std::min(2 * next_skip_ + 1, most_skipped);
  }

 private:
  int to_skip_ = 0;
  int next_skip_ = 0;
};

}  // namespace weft::base
