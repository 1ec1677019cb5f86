// Calls to the CUDA driver API, looked up at run time so that a test also starts without a driver.
// Only for tests that are built when nvcc is found.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <vector>

#include "base/immovable.hpp"

// CUDA(cuMemAlloc)(&address, 8) throws on failure; CUDA(cuMemAlloc).attempt(&address, 8) returns
// the result. The second macro lets cuda.h turn the name into its versioned form first.
#define CUDA(function) CUDA_EXPORTED(function)
#define CUDA_EXPORTED(function) ::weft::test::driver_call<decltype(function)>(#function)

namespace weft::test {

// Null if there is no driver, or it has no such function.
void* find_in_driver(const char* name);

// Throws an error that names the call, unless it succeeded.
void check_driver_result(const char* name, CUresult result);

template <class Function>
struct DriverCall;

template <class... Arguments>
struct DriverCall<CUresult(Arguments...)> {
  const char* name;

  CUresult attempt(Arguments... arguments) const {
    const auto function = reinterpret_cast<CUresult (*)(Arguments...)>(find_in_driver(name));
    return function == nullptr ? CUDA_ERROR_NOT_FOUND : function(arguments...);
  }

  void operator()(Arguments... arguments) const {
    check_driver_result(name, attempt(arguments...));
  }
};

template <class Function>
DriverCall<Function> driver_call(const char* name) {
  return {name};
}

inline CUdeviceptr device_pointer(const void* address) {
  return reinterpret_cast<CUdeviceptr>(address);
}

inline std::byte* byte_pointer(CUdeviceptr address) {
  return reinterpret_cast<std::byte*>(address);
}

// Started again if it has been reset.
CUcontext primary_context(int device);

// Makes a device's primary context current for a while.
class OnDevice : base::Immovable {
 public:
  explicit OnDevice(int device);
  ~OnDevice();
};

// A context of the program's own, as from cuCtxCreate, current in this thread while it lives.
class OwnContext : base::Immovable {
 public:
  explicit OwnContext(int device);
  ~OwnContext();

  CUcontext handle() const { return handle_; }

 private:
  CUcontext handle_ = nullptr;
};

// Takes all of a device's free memory, but for less than half a mebibyte.
class FullGpu : base::Immovable {
 public:
  explicit FullGpu(int device);
  ~FullGpu();

 private:
  int device_;
  std::vector<CUdeviceptr> allocations_;
};

CUcontext current_context();
bool cuda_is_initialized();
std::size_t free_memory(int device);

}  // namespace weft::test
