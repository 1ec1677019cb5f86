// The driver API: streams, modules and kernels.
#include <atomic>
#include <utility>
#include <vector>

#include "fake_cuda/driver.hpp"
#include "gpu/kernels.hpp"

using namespace weft::fake_cuda;

namespace {

// A module takes device memory, so a full GPU cannot load one.
constexpr std::size_t module_bytes = weft::base::mebibyte;

constexpr int architecture = 90;
constexpr std::size_t most_threads_per_block = 1024;
constexpr std::size_t most_argument_bytes = 4096;

CUstream create_stream(Driver& driver, unsigned flags) {
  require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING);
  return driver.streams.create(Driver::current(),
                               flags == CU_STREAM_DEFAULT ? Order::blocking : Order::non_blocking);
}

void enqueue_kernel(Driver& driver, Stream& stream, const Kernel& kernel, std::size_t threads,
                    void** parameters) {
  using weft::gpu::CompletionFlag;
  const weft::datatype::KernelBody& body = *kernel.body;
  require(body.argument_bytes <= most_argument_bytes, "a kernel argument of more than 4 KiB");
  const auto* first = static_cast<const std::byte*>(parameters[0]);
  const auto signal = kernel.takes_completion_flag
                          ? *static_cast<const CompletionFlag*>(parameters[1])
                          : CompletionFlag{};
  const CUdevice device = stream.context->device;
  driver.link_counters.count_kernel(body.name, first, device);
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

void launch(Driver& driver, const CUlaunchConfig& config, CUfunction handle, void** parameters,
            void** extra) {
  require(driver.functions.contains(handle), CUDA_ERROR_INVALID_HANDLE);
  const Function& function = driver.functions.at(handle);
  const Context* owner = driver.module(function.module).context;
  Stream& stream = driver.stream(config.hStream);
  require(owner == &Driver::current() && owner == stream.context, CUDA_ERROR_INVALID_HANDLE);
  require(config.gridDimX != 0 && config.blockDimX != 0 &&
          config.blockDimX <= most_threads_per_block);
  require(config.gridDimY == 1 && config.gridDimZ == 1 && config.blockDimY == 1 &&
              config.blockDimZ == 1 && extra == nullptr,
          CUDA_ERROR_NOT_SUPPORTED);
  enqueue_kernel(driver, stream, function.kernel, std::size_t{config.gridDimX} * config.blockDimX,
                 parameters);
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
    driver.streams.wait_while_synchronizing();
    return driver.streams.is_idle(driver.stream(handle)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return call([&](Driver& driver) { driver.streams.synchronize(driver.stream(handle)); });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  return call([&](Driver& driver) {
    const Stream& stream = driver.stream(handle);
    *context = (stream.green == nullptr ? stream.context : stream.green)->handle();
  });
}

// The image is not read: every module has the kernels whose bodies are linked in here.
CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return call([&](Driver& driver) {
    Context& context = Driver::current();
    require(image != nullptr);
    require(driver.machine.compiles_ptx, CUDA_ERROR_JIT_COMPILATION_DISABLED);
    driver.streams.check_unsafe_call();
    driver.streams.wait_for_blocked_streams();
    Module module{&context, driver.memory.physical_memory().allocate(context.device, module_bytes)};
    *handle = new_handle<CUmodule>();
    driver.modules.emplace(*handle, std::move(module));
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return call([&](Driver& driver) {
    require(driver.module(handle).context == &Driver::current(), CUDA_ERROR_INVALID_CONTEXT);
    driver.streams.wait_for_blocked_streams();
    driver.modules.erase(handle);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call([&](Driver& driver) {
    driver.module(module).context->require_healthy();
    const std::optional<Kernel> kernel = find_kernel(name);
    if (!kernel) {
      throw ApiError{CUDA_ERROR_NOT_FOUND};
    }

    // This loads the kernel, as its first launch does in a program that uses the CUDA runtime.
    driver.streams.wait_for_blocked_streams();
    *function = new_handle<CUfunction>();
    driver.functions.emplace(*function, Function{module, *kernel});
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z,
                        unsigned /*shared_bytes*/, CUstream stream_handle, void** parameters,
                        void** extra) {
  return call([&](Driver& driver) {
    const CUlaunchConfig config{grid_x,  grid_y,  grid_z, block_x,
                                block_y, block_z, 0,      stream_handle};
    launch(driver, config, handle, parameters, extra);
  });
}

// A kernel that may start early never does here.
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction handle, void** parameters,
                          void** extra) {
  return call([&](Driver& driver) { launch(driver, *config, handle, parameters, extra); });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  return call([&](Driver& driver) {
    require(driver.functions.contains(handle), CUDA_ERROR_INVALID_HANDLE);
    require(attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION, CUDA_ERROR_NOT_SUPPORTED);
    *value = architecture;
  });
}

}  // extern "C"
