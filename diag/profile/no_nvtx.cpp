// Replaces nvtx.cpp in a build without the CUDA toolkit.
#include "diag/profile/nvtx.hpp"

namespace weft::profile {

bool NvtxRanges::tool_is_attached() {
  return false;
}

NvtxRanges::NvtxRanges() = default;
NvtxRanges::~NvtxRanges() = default;

bool NvtxRanges::push(Call /*call*/) {
  return false;
}

void NvtxRanges::pop() {}

}  // namespace weft::profile
