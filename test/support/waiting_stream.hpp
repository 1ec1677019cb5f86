// A stream of the program's that waits until the host releases it, as a kernel of NCCL's waits for
// its peers. Whatever waits for the whole device meanwhile never returns.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/immovable.hpp"
#include "support/cuda.hpp"
#include "support/memory.hpp"

namespace weft::test {

class WaitingStream : base::Immovable {
 public:
  explicit WaitingStream(int device)
      : device_{device}, flag_{MemoryKind::pinned, sizeof(std::uint32_t), {.device = device}} {
    const OnDevice scope{device_};
    CUDA(cuStreamCreate)(&stream_, CU_STREAM_NON_BLOCKING);
    CUDA(cuStreamWaitValue32)(stream_, device_pointer(flag_.data()), 1, CU_STREAM_WAIT_VALUE_EQ);
  }

  ~WaitingStream() {
    release();
    const OnDevice scope{device_};
    CUDA(cuStreamSynchronize).attempt(stream_);
    CUDA(cuStreamDestroy).attempt(stream_);
  }

  // Makes no CUDA call.
  void release() const { std::atomic_ref{*reinterpret_cast<std::uint32_t*>(flag_.data())} = 1; }

 private:
  int device_;
  Memory flag_;
  CUstream stream_ = nullptr;
};

}  // namespace weft::test
