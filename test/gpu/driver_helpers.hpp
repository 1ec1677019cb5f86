// What the tests in this folder do with the driver API.
#pragma once

#include <cstdint>
#include <string>

#include "base/immovable.hpp"
#include "support/cuda.hpp"
#include "support/memory.hpp"

namespace weft::test {

template <class Value>
Value pointer_attribute(CUpointer_attribute attribute, const void* address) {
  Value value{};
  void* place = &value;
  CUDA(cuPointerGetAttributes)(1, &attribute, &place, device_pointer(address));
  return value;
}

inline std::uint64_t buffer_id(const void* address) {
  return pointer_attribute<std::uint64_t>(CU_POINTER_ATTRIBUTE_BUFFER_ID, address);
}

inline CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  CUDA(cuMemAlloc)(&address, bytes);
  return address;
}

inline bool mentions(const std::string& text, const char* words) {
  return text.find(words) != std::string::npos;
}

// A stream of the current context.
class UserStream : base::Immovable {
 public:
  explicit UserStream(unsigned flags = CU_STREAM_NON_BLOCKING) {
    CUDA(cuStreamCreate)(&handle_, flags);
  }
  ~UserStream() { CUDA(cuStreamDestroy).attempt(handle_); }

  CUstream handle() const { return handle_; }

  void begin_capture() const { CUDA(cuStreamBeginCapture)(handle_, CU_STREAM_CAPTURE_MODE_GLOBAL); }

  CUresult end_capture() const {
    CUgraph graph = nullptr;
    const CUresult result = CUDA(cuStreamEndCapture).attempt(handle_, &graph);
    if (result == CUDA_SUCCESS) {
      CUDA(cuGraphDestroy)(graph);
    }
    return result;
  }

 private:
  CUstream handle_ = nullptr;
};

// While it lives, the fake driver does queued work only for a call that waits for it.
class PausedStreams : base::Immovable {
 public:
  PausedStreams() { fake_driver()->pause_streams(true); }
  ~PausedStreams() { fake_driver()->pause_streams(false); }
};

}  // namespace weft::test
