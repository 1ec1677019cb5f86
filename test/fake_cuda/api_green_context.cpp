// The driver API: green contexts, which have all of their GPU here, and no default stream.
#include "fake_cuda/driver.hpp"

#if CUDA_VERSION >= 12040

using namespace weft::fake_cuda;

namespace {

Context& green_context(Driver& driver, CUgreenCtx handle) {
  Context& context = driver.context(reinterpret_cast<CUcontext>(handle));
  require(context.parent != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  return context;
}

}  // namespace

extern "C" {

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource* resource, CUdevResourceType type) {
  return call([&](Driver& driver) {
    driver.machine.gpu_of(device);
    *resource = {.type = type};
  });
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* description, CUdevResource* /*resources*/,
                                   unsigned /*count*/) {
  return call([&](Driver&) { *description = new_handle<CUdevResourceDesc>(); });
}

CUresult cuGreenCtxCreate(CUgreenCtx* handle, CUdevResourceDesc /*description*/, CUdevice device,
                          unsigned /*flags*/) {
  return call([&](Driver& driver) {
    Context& context = driver.create_context(device);
    context.parent = &driver.primary_context(device);
    *handle = reinterpret_cast<CUgreenCtx>(context.handle());
  });
}

CUresult cuGreenCtxDestroy(CUgreenCtx handle) {
  return call([&](Driver& driver) { driver.end(green_context(driver, handle)); });
}

CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx handle) {
  return call([&](Driver& driver) { *context = green_context(driver, handle).handle(); });
}

CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx handle, unsigned flags,
                                int /*priority*/) {
  return call([&](Driver& driver) {
    require(flags == CU_STREAM_NON_BLOCKING);
    Context& green = green_context(driver, handle);
    *stream = driver.streams.create(*green.parent, Order::non_blocking);
    driver.streams.at(*stream).green = &green;
  });
}

CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx* handle) {
  return call(
      [&](Driver& driver) { *handle = reinterpret_cast<CUgreenCtx>(driver.stream(stream).green); });
}

}  // extern "C"

#endif
