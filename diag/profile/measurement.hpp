// One MPI call as the counters, the timeline and an NVTX tool see it.
#pragma once

#include <cstddef>
#include <string>

#include "base/immovable.hpp"
#include "diag/profile/timeline.hpp"

namespace weft::profile {

// It spans the call, on the stack of the calling thread.
class Measurement : base::Immovable {
 public:
  explicit Measurement(Call call);
  ~Measurement();

  // The innermost one of this thread, or null.
  static Measurement* current();

  // What the call is about. Whoever knows fills it in before the call returns.
  Event event;
  std::string communicator;

 private:
  Measurement* outer_;
  bool has_range_;
};

}  // namespace weft::profile
