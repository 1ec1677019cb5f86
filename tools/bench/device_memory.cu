#include <cuda_runtime.h>

#include <algorithm>

#include "device_allocator.hpp"
#include "memory.hpp"

namespace weft::bench {
namespace {

constexpr unsigned threads_per_block = 256;
constexpr std::size_t most_blocks = 1024;

unsigned blocks_for(const Region& region) {
  return static_cast<unsigned>(std::min(region.count / threads_per_block + 1, most_blocks));
}

// Shares the region's elements among the threads of one row of the grid.
template <class Visit>
__device__ void for_each_element(const Region& region, Visit visit) {
  for (std::size_t element = blockIdx.x * blockDim.x + threadIdx.x; element < region.count;
       element += gridDim.x * blockDim.x) {
    visit(element, region.index_of(element));
  }
}

__device__ void fill_region(const Region& region, std::uint32_t seed) {
  for_each_element(region, [&](std::size_t /*element*/, std::size_t index) {
    region.data[index] = region.pattern.at(index, seed);
  });
}

__global__ void fill_kernel(Region region, std::uint32_t seed) {
  fill_region(region, seed);
}

// Each row of the grid fills one region.
__global__ void fill_each_kernel(const Region* regions, std::uint32_t seed) {
  const Region region = regions[blockIdx.y];
  fill_region(region, seed);
}

__global__ void count_wrong_kernel(Region region, std::uint32_t seed, unsigned long long* wrong) {
  for_each_element(region, [&](std::size_t /*element*/, std::size_t index) {
    if (region.data[index] != region.pattern.at(index, seed)) {
      atomicAdd(wrong, 1ULL);
    }
  });
}

__global__ void pack_kernel(Region region, float* packed) {
  for_each_element(region, [&](std::size_t element, std::size_t index) {
    packed[element] = region.data[index];
  });
}

__global__ void unpack_kernel(const float* packed, Region region) {
  for_each_element(region, [&](std::size_t element, std::size_t index) {
    region.data[index] = packed[element];
  });
}

__global__ void busy_kernel(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

int attribute_of_current_device(cudaDeviceAttr attribute) {
  int value = 0;
  require(cudaDeviceGetAttribute(&value, attribute, current_device()), "cudaDeviceGetAttribute");
  return value;
}

void launch_fill(const Region& region, std::uint32_t seed, cudaStream_t stream) {
  fill_kernel<<<blocks_for(region), threads_per_block, 0, stream>>>(region, seed);
  require(cudaGetLastError(), "launching fill_kernel");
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
    cudaDeviceProp properties{};
    require(cudaGetDeviceProperties(&properties, current_device()), "cudaGetDeviceProperties");
    return properties.name;
  }

  Buffer allocate(std::size_t count, MemoryKind kind) override {
    return allocate_array<float>(count, kind);
  }

  std::shared_ptr<const int> upload(const std::vector<int>& cells) override {
    return copy_to_device(cells);
  }

  Writer writer_of(const std::vector<Region>& regions) override {
    if (regions.empty()) {
      return [](std::uint32_t /*seed*/) {};
    }
    if (regions.size() == 1) {
      return [this, region = regions.front()](std::uint32_t seed) {
        launch_fill(region, seed, nullptr);
        synchronize();
      };
    }
    constexpr unsigned blocks_per_region = 8;
    const dim3 grid{blocks_per_region, static_cast<unsigned>(regions.size())};
    return [this, grid, table = copy_to_device(regions)](std::uint32_t seed) {
      fill_each_kernel<<<grid, threads_per_block>>>(table.get(), seed);
      require(cudaGetLastError(), "launching fill_each_kernel");
      synchronize();
    };
  }

  std::size_t count_wrong(const Region& region, std::uint32_t seed) override {
    unsigned long long wrong = 0;
    require(cudaMemset(counter_.get(), 0, sizeof wrong), "cudaMemset");
    count_wrong_kernel<<<blocks_for(region), threads_per_block>>>(region, seed, counter_.get());
    require(cudaGetLastError(), "launching count_wrong_kernel");
    require(cudaMemcpy(&wrong, counter_.get(), sizeof wrong, cudaMemcpyDeviceToHost), "cudaMemcpy");
    return wrong;
  }

  void pack(const Region& region, float* packed) override {
    pack_kernel<<<blocks_for(region), threads_per_block>>>(region, packed);
    require(cudaGetLastError(), "launching pack_kernel");
    require(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
  }

  void unpack(const float* packed, const Region& region) override {
    unpack_kernel<<<blocks_for(region), threads_per_block>>>(packed, region);
    require(cudaGetLastError(), "launching unpack_kernel");
    require(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
  }

  void synchronize() override { require(cudaDeviceSynchronize(), "cudaDeviceSynchronize"); }

 private:
  template <class Element>
  std::shared_ptr<Element> allocate_array(std::size_t count, MemoryKind kind) {
    return std::static_pointer_cast<Element>(allocator_.allocate(count * sizeof(Element), kind));
  }

  template <class Element>
  std::shared_ptr<Element> copy_to_device(const std::vector<Element>& elements) {
    auto copy = allocate_array<Element>(elements.size(), MemoryKind::malloc);
    require(cudaMemcpy(copy.get(), elements.data(), elements.size() * sizeof(Element),
                       cudaMemcpyHostToDevice),
            "cudaMemcpy");
    synchronize();
    return copy;
  }

  DeviceAllocator allocator_;
  std::shared_ptr<unsigned long long> counter_ =
      allocate_array<unsigned long long>(1, MemoryKind::malloc);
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

Buffer allocate_pinned(std::size_t count) {
  void* data = nullptr;
  require(cudaHostAlloc(&data, count * sizeof(float), cudaHostAllocDefault), "cudaHostAlloc");
  return {static_cast<float*>(data), cudaFreeHost};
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
