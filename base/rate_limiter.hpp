// Paces the attempts at something that is slow, and fails only while some resource is short.
#pragma once

#include "base/cpu.hpp"

namespace weft::base {

class RateLimiter {
 public:
  // True the first time, and then once a second.
  bool is_due() {
    const Nanoseconds time = now();
    if (time < next_) {
      return false;
    }
    next_ = time + second;
    return true;
  }

 private:
  Nanoseconds next_ = 0;
};

}  // namespace weft::base
