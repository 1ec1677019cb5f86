// Makes a copy that CUDA has refused because it spans allocations.
//
// Successive allocations often lie end to end. A datatype over two of them then has no gap, and
// neither have two blocks of a collective. Finding that out beforehand would slow every copy.
#pragma once

#include "gpu/cuda/cuda_types.hpp"
#include "gpu/stream.hpp"

namespace weft::gpu {

// Enqueues a copy for each part of a row that lies in one allocation. Returns false, and has
// enqueued nothing, if the refusal had another cause: the rows span no allocations, or some byte
// lies in none. The stream's context must be current.
bool copy_in_parts(const Driver& driver, const Rows& rows, cu::Stream stream);

}  // namespace weft::gpu
