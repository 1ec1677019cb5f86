// MPI calls as ranges in Nsight Systems, or in any other NVTX tool.
#pragma once

#include "base/immovable.hpp"
#include "diag/profile/calls.hpp"
#include "diag/profile/counters.hpp"

namespace weft::profile {

// While one exists, each call is a range in the domain "Weft".
class NvtxRanges : base::Immovable {
 public:
  // False also in a build without the CUDA toolkit's headers.
  static bool tool_is_attached();

  NvtxRanges();
  ~NvtxRanges();

  // Returns whether it opened a range, which the same thread must then pop.
  static bool push(Call call);
  static void pop();

 private:
  EnableGuard enable_guard_;
};

}  // namespace weft::profile
