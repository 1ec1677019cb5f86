#include "support/cuda.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "support/devices.hpp"

namespace weft::test {

void* find_in_driver(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return library == nullptr ? nullptr : dlsym(library, name);
}

void check_driver_result(const char* name, CUresult result) {
  if (result != CUDA_SUCCESS) {
    const char* cause = "the driver, or this function of it, is missing";
    CUDA(cuGetErrorName).attempt(result, &cause);
    base::fail(MPI_ERR_OTHER, "the test's {} failed: {}", name, cause == nullptr ? "?" : cause);
  }
}

int device_count() {
  const CUresult result = CUDA(cuInit).attempt(0);
  if (std::getenv("TEST_GPU") != nullptr) {
    check_driver_result("cuInit", result);
  }
  int count = 0;
  if (result == CUDA_SUCCESS) {
    CUDA(cuDeviceGetCount)(&count);
  }
  return count;
}

CUcontext primary_context(int device) {
  static std::mutex mutex;
  static std::map<int, CUcontext> retained;

  const std::lock_guard lock{mutex};
  CUcontext& context = retained[device];
  unsigned flags = 0;
  int active = 0;
  if (context == nullptr) {
    CUDA(cuInit)(0);
  } else {
    CUDA(cuDevicePrimaryCtxGetState)(device, &flags, &active);
  }
  if (active == 0) {
    CUDA(cuDevicePrimaryCtxRetain)(&context, device);
  }
  return context;
}

void use_device(int device) {
  CUDA(cuCtxSetCurrent)(primary_context(device));
}

void reset_device(int device) {
  CUDA(cuDevicePrimaryCtxReset)(device);
}

fake_cuda::Control* fake_driver() {
  void* const function = find_in_driver("fake_cuda_control");
  return function == nullptr ? nullptr : reinterpret_cast<decltype(&fake_cuda_control)>(function)();
}

OnDevice::OnDevice(int device) {
  CUDA(cuCtxPushCurrent)(primary_context(device));
}

OnDevice::~OnDevice() {
  CUcontext popped = nullptr;
  CUDA(cuCtxPopCurrent).attempt(&popped);
}

}  // namespace weft::test
