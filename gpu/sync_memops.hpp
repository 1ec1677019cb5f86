// Orders a program's cudaMemcpy and cudaMemset calls before Weft's use of the memory.
//
// Both may return before the device has done the work, unless SYNC_MEMOPS is set on the allocation
// or on the context. An allocation keeps its flag for good, but only cudaMalloc and managed memory
// honour it. A context's flag covers all memory, but needs CUDA 12.1, and cudaSetDeviceFlags clears
// it. So the context's flag is checked again whenever an allocation's flag is not enough.
#pragma once

#include "base/bytes.hpp"

namespace weft::gpu {

class Context;

class SyncMemops {
 public:
  explicit SyncMemops(const Context& context) : context_{context} {}

  // For a buffer that an MPI call is given.
  void order_before(base::Bytes buffer);

  // For the buffers that earlier calls were given, such as a window's or a persistent request's.
  void order_before_reused_buffers();

  // Sets the flag of this context and of the calling thread's, and waits for the calls that were
  // made without it.
  void set_context_flags() const;

 private:
  const Context& context_;
  bool relies_on_context_flag_ = false;
};

}  // namespace weft::gpu
