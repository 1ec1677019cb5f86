// Whether the next blocking call of some collective is worth trying as a mapped one first.
#pragma once

#include "base/backoff.hpp"

namespace weft::coll {

// Checking whether all buffers are on GPUs costs an allgather, so a team backs off while it finds
// host buffers. Every rank sees the same calls and results, so all check in the same calls.
using DeviceProbeBackoff = base::Backoff<511>;

}  // namespace weft::coll
