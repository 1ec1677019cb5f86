// A CUDA context. Its address is its handle, and is reused once it has ended.
#pragma once

#include "fake_cuda/api_error.hpp"

namespace weft::fake_cuda {

struct Context {
  CUcontext handle() { return reinterpret_cast<CUcontext>(this); }

  // Refuses the call if the context has ended or has a sticky fault.
  void require_healthy() const {
    require(active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    require(fault == CUDA_SUCCESS, fault);
  }

  CUdevice device = 0;
  bool primary = false;
  Context* parent = nullptr;  // Of a green context: the primary one, which owns all that it makes.
  bool active = false;
  int retains = 0;
  unsigned flags = 0;
  CUresult fault = CUDA_SUCCESS;
  CUstream legacy_stream = nullptr;
};

}  // namespace weft::fake_cuda
