#include "support/cuda.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "base/bytes.hpp"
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

OwnContext::OwnContext(int device) {
  // The one version that CUDA 12 and 13 share.
  driver_call<CUresult(CUcontext*, unsigned, CUdevice)>("cuCtxCreate_v2")(&handle_, 0, device);
}

OwnContext::~OwnContext() {
  CUDA(cuCtxDestroy).attempt(handle_);
}

FullGpu::FullGpu(int device) : device_{device} {
  const OnDevice scope{device_};
  for (std::size_t bytes = std::size_t{1} << 35U; bytes >= base::mebibyte / 2; bytes /= 2) {
    CUdeviceptr address = 0;
    while (CUDA(cuMemAlloc).attempt(&address, bytes) == CUDA_SUCCESS) {
      allocations_.push_back(address);
    }
  }
}

FullGpu::~FullGpu() {
  const OnDevice scope{device_};
  for (const CUdeviceptr address : allocations_) {
    CUDA(cuMemFree).attempt(address);
  }
}

CUcontext current_context() {
  CUcontext context = nullptr;
  CUDA(cuCtxGetCurrent)(&context);
  return context;
}

bool cuda_is_initialized() {
  int count = 0;
  return CUDA(cuDeviceGetCount).attempt(&count) != CUDA_ERROR_NOT_INITIALIZED;
}

std::size_t free_memory(int device) {
  const OnDevice scope{device};
  std::size_t free = 0;
  std::size_t total = 0;
  CUDA(cuMemGetInfo)(&free, &total);
  return free;
}

}  // namespace weft::test
