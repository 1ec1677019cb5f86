#include <cuda_runtime.h>

#include <algorithm>
#include <stdexcept>

#include "memory.hpp"

namespace weft::bench {
namespace {

constexpr unsigned threads_per_block = 256;
constexpr std::size_t most_blocks = 1024;

void require(cudaError_t result, const char* call) {
  if (result != cudaSuccess) {
    throw std::runtime_error{std::string{call} + ": " + cudaGetErrorString(result)};
  }
}

unsigned blocks_for(const Region& region) {
  return static_cast<unsigned>(std::min(region.count / threads_per_block + 1, most_blocks));
}

__global__ void fill_kernel(Region region, std::uint32_t seed) {
  for (std::size_t index = blockIdx.x * blockDim.x + threadIdx.x; index < region.count;
       index += gridDim.x * blockDim.x) {
    region.data[index] = region.pattern.at(index, seed);
  }
}

__global__ void count_wrong_kernel(Region region, std::uint32_t seed, unsigned long long* wrong) {
  for (std::size_t index = blockIdx.x * blockDim.x + threadIdx.x; index < region.count;
       index += gridDim.x * blockDim.x) {
    if (region.data[index] != region.pattern.at(index, seed)) {
      atomicAdd(wrong, 1ULL);
    }
  }
}

__global__ void busy_kernel(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

int attribute_of_current_device(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  require(cudaGetDevice(&device), "cudaGetDevice");
  require(cudaDeviceGetAttribute(&value, attribute, device), "cudaDeviceGetAttribute");
  return value;
}

void launch_fill(const Region& region, std::uint32_t seed, cudaStream_t stream) {
  fill_kernel<<<blocks_for(region), threads_per_block, 0, stream>>>(region, seed);
  require(cudaGetLastError(), "launching fill_kernel");
}

template <class Element>
std::unique_ptr<Element, void (*)(Element*)> allocate_on_device(std::size_t count) {
  Element* data = nullptr;
  require(cudaMalloc(&data, count * sizeof(Element)), "cudaMalloc");
  return {data, [](Element* allocated) { cudaFree(allocated); }};
}

class CudaStream final : public Stream {
 public:
  CudaStream() {
    require(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "cudaStreamCreate");
  }

  ~CudaStream() override { cudaStreamDestroy(stream_); }

  void* handle() const override { return stream_; }

  void fill(const Region& region, std::uint32_t seed) override {
    launch_fill(region, seed, stream_);
  }

  void synchronize() override { require(cudaStreamSynchronize(stream_), "cudaStreamSynchronize"); }

  std::function<void()> capture(const std::function<void()>& enqueue) override {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    require(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
    enqueue();
    require(cudaStreamEndCapture(stream_, &graph), "cudaStreamEndCapture");
    require(cudaGraphInstantiateWithFlags(&executable, graph, 0), "cudaGraphInstantiate");
    cudaGraphDestroy(graph);
    return [stream = stream_,
            owned = std::shared_ptr<CUgraphExec_st>{executable, cudaGraphExecDestroy}] {
      require(cudaGraphLaunch(owned.get(), stream), "cudaGraphLaunch");
    };
  }

 private:
  cudaStream_t stream_ = nullptr;
};

// Works on the current device.
class DeviceMemory final : public Memory {
 public:
  std::string gpu_name() const override {
    int device = 0;
    require(cudaGetDevice(&device), "cudaGetDevice");
    cudaDeviceProp properties{};
    require(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
    return properties.name;
  }

  Buffer allocate(std::size_t count) override { return allocate_on_device<float>(count); }

  void fill(const Region& region, std::uint32_t seed) override {
    launch_fill(region, seed, nullptr);
    require(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  }

  std::size_t count_wrong(const Region& region, std::uint32_t seed) override {
    unsigned long long wrong = 0;
    require(cudaMemset(counter_.get(), 0, sizeof wrong), "cudaMemset");
    count_wrong_kernel<<<blocks_for(region), threads_per_block>>>(region, seed, counter_.get());
    require(cudaGetLastError(), "launching count_wrong_kernel");
    require(cudaMemcpy(&wrong, counter_.get(), sizeof wrong, cudaMemcpyDeviceToHost), "cudaMemcpy");
    return wrong;
  }

 private:
  std::unique_ptr<unsigned long long, void (*)(unsigned long long*)> counter_ =
      allocate_on_device<unsigned long long>(1);
};

}  // namespace

std::string why_no_gpu() {
  int devices = 0;
  const cudaError_t result = cudaGetDeviceCount(&devices);
  if (result == cudaErrorInsufficientDriver) {
    return "the CUDA driver is missing, or older than this program's CUDA runtime";
  }
  return result == cudaSuccess ? "" : cudaGetErrorString(result);
}

std::unique_ptr<Memory> device_memory(int local_rank) {
  int devices = 0;
  require(cudaGetDeviceCount(&devices), "cudaGetDeviceCount");
  require(cudaSetDevice(local_rank % devices), "cudaSetDevice");
  return std::make_unique<DeviceMemory>();
}

// Like an application's, it is many waves of short blocks that take every multiprocessor.
void run_long_kernel(std::chrono::microseconds duration) {
  constexpr std::chrono::microseconds wave{20};
  static const long long cycles =
      attribute_of_current_device(cudaDevAttrClockRate) * wave.count() / 1000;
  static const unsigned blocks_in_a_wave =
      attribute_of_current_device(cudaDevAttrMultiProcessorCount) *
      (attribute_of_current_device(cudaDevAttrMaxThreadsPerMultiProcessor) / threads_per_block);
  const auto waves = static_cast<unsigned>(duration / wave);
  busy_kernel<<<waves * blocks_in_a_wave, threads_per_block>>>(cycles);
  require(cudaGetLastError(), "launching busy_kernel");
  require(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
}

std::unique_ptr<Stream> make_stream() {
  return std::make_unique<CudaStream>();
}

}  // namespace weft::bench
