// Copies that the driver makes. Between the host and a GPU a copy engine does the work, which needs
// no multiprocessor and no context switch. Within a GPU the driver runs a kernel of its own.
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
