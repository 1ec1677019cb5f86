// Marks a CUDA call that returns only when all of the program's kernels have ended. A rank in such
// a call makes no progress, so the mark is all that a hang report can learn of the wait.
#pragma once

#include <atomic>

#include "base/cpu.hpp"
#include "base/immovable.hpp"

namespace weft::base {

// Any thread may make one or ask. Of several at once, the first counts.
class BlockingCudaCall : Immovable {
 public:
  // `purpose` is a literal that can follow "to", such as "load Weft's kernels".
  explicit BlockingCudaCall(const char* purpose) {
    const char* none = nullptr;
    is_first_ = current_purpose.compare_exchange_strong(none, purpose);
    if (is_first_) {
      current_start = now();
    }
  }

  ~BlockingCudaCall() {
    if (is_first_) {
      current_start = 0;
      current_purpose = nullptr;
    }
  }

  // Null and zero while there is no such call.
  static const char* purpose() { return current_purpose; }
  static Nanoseconds start() { return current_start; }

 private:
  static inline std::atomic<const char*> current_purpose{nullptr};
  static inline std::atomic<Nanoseconds> current_start{0};

  bool is_first_;
};

}  // namespace weft::base
