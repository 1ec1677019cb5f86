// Decides, with each step, whether the worker should stay for another.
//
// A worker that is still running saves the next step a launch. One that stays in vain may have kept
// a cudaDeviceSynchronize waiting all that time. Programs repeat themselves, so for each of the
// first steps that a kernel takes, this keeps an account of what lingering has gained and may have
// lost. It stops lingering where that has lost too much, and tries again once in 200 launches.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "base/cpu.hpp"

namespace weft::gpu {

class LingerPolicy {
 public:
  // From a step's arrival. It spans the step itself, a peer's launch and a short kernel of the
  // program's: weft-bench step halo --buffers device, under MPS.
  static constexpr base::Nanoseconds linger_time = 50 * base::microsecond;

  // For a new step. `found_worker` says whether the previous step's kernel is still there.
  bool should_linger(bool found_worker) {
    const base::Nanoseconds if_missed = is_lingering_ ? linger_time : -forgiven;
    base::Nanoseconds& loss = losses_[place_];
    loss = std::max<base::Nanoseconds>(loss + (found_worker ? -launch_time : if_missed), 0);

    place_ = found_worker ? std::min(place_ + 1, losses_.size() - 1) : 0;
    is_lingering_ = losses_[place_] <= most_loss;
    return is_lingering_;
  }

 private:
  static constexpr base::Nanoseconds launch_time = 6 * base::microsecond;
  static constexpr base::Nanoseconds most_loss = 2 * linger_time;
  static constexpr base::Nanoseconds forgiven = linger_time / 200;

  // By a step's place among those of its kernel. A 26-point halo exchange has 52.
  std::array<base::Nanoseconds, 128> losses_{};
  std::size_t place_ = 0;
  bool is_lingering_ = false;
};

}  // namespace weft::gpu
