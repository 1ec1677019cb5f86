// Copies between two buffers of equal packed size, which must not overlap.
#pragma once

#include "base/async/task.hpp"
#include "datatype/buffer.hpp"

namespace weft::gpu {
class Stream;
}

namespace weft::datatype {

class Scratch;

// For any two buffers. It suspends only if one of them is device memory.
base::Task<> copy(Buffer to, Buffer from);

// For bytes that do not last, such as a packet's. It has read them by the time it first suspends.
base::Task<> write_bytes(Buffer to, base::Bytes from);

// The buffer's packed bytes in host memory: where they are if possible, otherwise in `staging`.
base::Task<base::Bytes> bytes_on_host(const Buffer& data, Scratch& staging);

// For two host buffers.
void copy_on_host(const Buffer& to, const Buffer& from);

// Whether enqueue_copy can do the whole copy with no staging: one buffer is device memory, the
// other is pinned or in the same context, and their layouts suit a copy engine or a kernel.
bool can_enqueue_copy(const Buffer& to, const Buffer& from);

// Queues the copy and returns the stream to wait on. Keep both buffers until it has finished.
gpu::Stream& enqueue_copy(const Buffer& to, const Buffer& from);

}  // namespace weft::datatype
