// Copies that a GPU's copy engines make. They leave the multiprocessors to the program, and between
// the host and a time-sliced GPU they need no context switch.
#pragma once

#include "datatype/buffer.hpp"

namespace weft::gpu {
class Stream;
}

namespace weft::datatype {

// Whether a buffer in device memory is one run, or rows that a copy engine moves as fast as a
// kernel.
bool suits_dma(const Buffer& buffer);

// Queues the copy, and returns the stream to wait on. One buffer is device memory, the other is
// pinned or in the same context, and at most one has a layout. Keep both until it has finished.
gpu::Stream& enqueue_dma(const Buffer& to, const Buffer& from);

}  // namespace weft::datatype
