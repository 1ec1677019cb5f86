// Estimates which of the processes that time-slice a GPU has its context resident.
//
// A kernel or a device-to-device copy takes 10 us in the process that used the GPU last, and 150 us
// in any other. The driver does not say which that is, so each process keeps the time at which it
// probably last used the GPU, and the one with the latest time does the work for the others.
#pragma once

#include "base/cpu.hpp"

namespace weft::gpu {

// WEFT_GPU_REGIME.
enum class SharingMode { detect, concurrent, sliced };

class LastActive {
 public:
  base::Nanoseconds since() const { return since_; }

  // The program has handed us a device buffer.
  void note_call() {
    const base::Nanoseconds now = base::now();
    if (now - last_contact_ > shortest_time_slice) {
      since_ = now;
    }
    last_contact_ = now;
  }

  // An operation on a device buffer is ending.
  void note_return() { last_contact_ = base::now(); }

  // We are using the compute engine ourselves.
  void note_device_work() { since_ = base::now(); }

 private:
  // A program that was away for less than this cannot have won the GPU from another process.
  static constexpr base::Nanoseconds shortest_time_slice = 70 * base::microsecond;

  base::Nanoseconds since_ = 0;
  base::Nanoseconds last_contact_ = 0;
};

}  // namespace weft::gpu
