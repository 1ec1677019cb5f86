// The driver API: streams, graph capture, modules and kernels.
#include <atomic>
#include <utility>
#include <vector>

#include "fake_cuda/driver.hpp"
#include "gpu/kernels.hpp"

using namespace weft::fake_cuda;

namespace {

// A module takes device memory, so a full GPU cannot load one.
constexpr std::size_t module_bytes = weft::base::mebibyte;

constexpr std::size_t most_threads_per_block = 1024;
constexpr std::size_t most_argument_bytes = 4096;

CUstream create_stream(Driver& driver, unsigned flags) {
  require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING);
  return driver.streams.create(Driver::current(),
                               flags == CU_STREAM_DEFAULT ? Order::blocking : Order::non_blocking);
}

void enqueue_kernel(Driver& driver, Stream& stream, const weft::datatype::KernelBody& body,
                    std::size_t threads, void** parameters) {
  require(body.argument_bytes <= most_argument_bytes, "a kernel argument of more than 4 KiB");
  const auto* first = static_cast<const std::byte*>(parameters[0]);
  const auto signal = *static_cast<const weft::gpu::EndSignal*>(parameters[1]);
  const CUdevice device = stream.context->device;
  driver.links.count_kernel(body.name, first, device);
  driver.streams.enqueue(stream, [&driver, &body, device, threads, signal,
                                  copied = std::vector(first, first + body.argument_bytes)] {
    driver.memory.set_open(device, true);

    // Last thread first, since a kernel must not depend on their order.
    for (std::size_t thread = threads; thread-- > 0;) {
      body.run(copied.data(), thread, threads);
    }
    driver.memory.set_open(device, false);
    if (signal.flag != nullptr) {
      std::atomic_ref{*signal.flag}.store(signal.value, std::memory_order_release);
    }
  });
}

}  // namespace

extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return call([&](Driver& driver) { *handle = create_stream(driver, flags); });
}

CUresult cuStreamCreateWithPriority(CUstream* handle, unsigned flags, int /*priority*/) {
  return call([&](Driver& driver) { *handle = create_stream(driver, flags); });
}

CUresult cuStreamDestroy(CUstream handle) {
  return call([&](Driver& driver) {
    require(driver.stream(handle).order != Order::is_legacy, CUDA_ERROR_INVALID_HANDLE);
    driver.streams.destroy(handle);
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return call([&](Driver& driver) {
    return driver.streams.is_idle(driver.stream(handle)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return call([&](Driver& driver) { driver.streams.synchronize(driver.stream(handle)); });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call([&](Driver&) { std::swap(*mode, Streams::thread_capture_mode()); });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call([&](Driver& driver) {
    Stream& stream = driver.stream(handle);
    require(stream.order != Order::is_legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE);
    stream.capture = {mode, std::this_thread::get_id()};
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call([&](Driver& driver) {
    const std::optional<Capture> capture = std::exchange(driver.stream(handle).capture, {});
    *graph = nullptr;
    if (!capture) {
      return CUDA_ERROR_ILLEGAL_STATE;
    }
    require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    *graph = new_handle<CUgraph>();
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return call([&](Driver& driver) {
    const Stream& stream = driver.stream(handle);
    require(!driver.streams.joins_capture(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream.capture) {
      *status = stream.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                            : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    }
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call([&](Driver&) { require(graph != nullptr); });
}

// The image is not read: every module has the kernels whose bodies are linked in here.
CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return call([&](Driver& driver) {
    Context& context = Driver::current();
    require(image != nullptr);
    driver.streams.check_unsafe_call();
    Module module{&context, driver.memory.store().allocate(context.device, module_bytes)};
    *handle = new_handle<CUmodule>();
    driver.modules.emplace(*handle, std::move(module));
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return call([&](Driver& driver) {
    require(driver.module(handle).context == &Driver::current(), CUDA_ERROR_INVALID_CONTEXT);
    driver.modules.erase(handle);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call([&](Driver& driver) {
    driver.module(module).context->require_healthy();
    const weft::datatype::KernelBody* body = weft::datatype::find_kernel_body(name);
    require(body != nullptr, CUDA_ERROR_NOT_FOUND);
    *function = new_handle<CUfunction>();
    driver.functions.emplace(*function, Function{module, body});
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z,
                        unsigned /*shared_bytes*/, CUstream stream_handle, void** parameters,
                        void** extra) {
  return call([&](Driver& driver) {
    require(driver.functions.contains(handle), CUDA_ERROR_INVALID_HANDLE);
    const Function& function = driver.functions.at(handle);
    const Context* owner = driver.module(function.module).context;
    Stream& stream = driver.stream(stream_handle);
    require(owner == &Driver::current() && owner == stream.context, CUDA_ERROR_INVALID_HANDLE);
    require(grid_x != 0 && block_x != 0 && block_x <= most_threads_per_block);
    require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && extra == nullptr,
            CUDA_ERROR_NOT_SUPPORTED);
    enqueue_kernel(driver, stream, *function.body, std::size_t{grid_x} * block_x, parameters);
  });
}

}  // extern "C"
