#include <cuda.h>

#include "device_allocator.hpp"

namespace weft::bench {
namespace {

// A function of the driver, found through the runtime so that the program needs no libcuda.
template <class Function>
class DriverFunction {
 public:
  explicit DriverFunction(const char* name) : name_{name} {
    void* address = nullptr;
#if CUDART_VERSION >= 12050
    constexpr unsigned cuda_12 = 12000;
    require(cudaGetDriverEntryPointByVersion(name, &address, cuda_12, cudaEnableDefault), name);
#else
    require(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault), name);
#endif
    if (address == nullptr) {
      throw std::runtime_error{std::string{"the CUDA driver lacks "} + name};
    }
    unchecked = reinterpret_cast<Function*>(address);
  }

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    if (const CUresult result = unchecked(arguments...); result != CUDA_SUCCESS) {
      throw std::runtime_error{std::string{name_} + ": CUDA error " + std::to_string(result)};
    }
  }

  Function* unchecked = nullptr;

 private:
  const char* name_;
};

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

cudaMemLocation current_location() {
  cudaMemLocation location{};
  location.type = cudaMemLocationTypeDevice;
  location.id = current_device();
  return location;
}

std::shared_ptr<void> from_cuda_malloc(std::size_t bytes) {
  void* data = nullptr;
  require(cudaMalloc(&data, bytes), "cudaMalloc");
  return {data, cudaFree};
}

std::shared_ptr<void> from_default_pool(std::size_t bytes) {
  void* data = nullptr;
  require(cudaMallocAsync(&data, bytes, cudaStream_t{}), "cudaMallocAsync");
  return {data, [](void* allocated) { cudaFreeAsync(allocated, nullptr); }};
}

std::shared_ptr<CUmemPoolHandle_st> make_shareable_pool() {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.handleTypes = cudaMemHandleTypePosixFileDescriptor;
  properties.location = current_location();
  cudaMemPool_t pool = nullptr;
  require(cudaMemPoolCreate(&pool, &properties), "cudaMemPoolCreate");
  return {pool, cudaMemPoolDestroy};
}

std::shared_ptr<void> from_pool(const std::shared_ptr<CUmemPoolHandle_st>& pool,
                                std::size_t bytes) {
  void* data = nullptr;
  require(cudaMallocFromPoolAsync(&data, bytes, pool.get(), cudaStream_t{}),
          "cudaMallocFromPoolAsync");
  return {data, [pool](void* allocated) { cudaFreeAsync(allocated, nullptr); }};
}

std::shared_ptr<void> prefetched_managed(std::size_t bytes) {
  void* data = nullptr;
  require(cudaMallocManaged(&data, bytes), "cudaMallocManaged");
  std::shared_ptr<void> owner{data, cudaFree};
#if CUDART_VERSION >= 13000
  require(cudaMemPrefetchAsync(data, bytes, current_location(), 0), "cudaMemPrefetchAsync");
#else
  require(cudaMemPrefetchAsync(data, bytes, current_device()), "cudaMemPrefetchAsync");
#endif
  return owner;
}

}  // namespace

// One reservation of addresses that grows by mappings of 20 MiB, as PyTorch's expandable segments
// do. Buffers follow each other in it, so a mapping may hold many and a buffer may span several.
// The memory goes back only with the whole segment.
class ExpandableSegment {
 public:
  ExpandableSegment() {
    std::size_t available = 0;
    std::size_t total = 0;
    require(cudaMemGetInfo(&available, &total), "cudaMemGetInfo");
    reserved_ = round_up(total, mapping_bytes);
    reserve_(&base_, reserved_, std::size_t{0}, CUdeviceptr{0}, 0ULL);
  }

  ExpandableSegment(const ExpandableSegment&) = delete;
  ExpandableSegment& operator=(const ExpandableSegment&) = delete;

  ~ExpandableSegment() {
    for (std::size_t index = 0; index < handles_.size(); ++index) {
      unmap_.unchecked(base_ + index * mapping_bytes, mapping_bytes);
      release_.unchecked(handles_[index]);
    }
    free_addresses_.unchecked(base_, reserved_);
  }

  void* allocate(std::size_t bytes) {
    const std::size_t start = used_;
    used_ += round_up(bytes, alignment);
    while (mapped_bytes() < used_) {
      grow();
    }
    return reinterpret_cast<void*>(base_ + start);
  }

 private:
  static constexpr std::size_t mapping_bytes = std::size_t{20} << 20;
  static constexpr std::size_t alignment = 512;

  std::size_t mapped_bytes() const { return handles_.size() * mapping_bytes; }

  void grow() {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = current_device();
    const CUdeviceptr address = base_ + mapped_bytes();
    CUmemGenericAllocationHandle handle = 0;
    create_(&handle, mapping_bytes, &properties, 0ULL);
    handles_.push_back(handle);
    map_(address, mapping_bytes, std::size_t{0}, handle, 0ULL);
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    set_access_(address, mapping_bytes, &access, std::size_t{1});
  }

  DriverFunction<decltype(cuMemAddressReserve)> reserve_{"cuMemAddressReserve"};
  DriverFunction<decltype(cuMemAddressFree)> free_addresses_{"cuMemAddressFree"};
  DriverFunction<decltype(cuMemCreate)> create_{"cuMemCreate"};
  DriverFunction<decltype(cuMemRelease)> release_{"cuMemRelease"};
  DriverFunction<decltype(cuMemMap)> map_{"cuMemMap"};
  DriverFunction<decltype(cuMemUnmap)> unmap_{"cuMemUnmap"};
  DriverFunction<decltype(cuMemSetAccess)> set_access_{"cuMemSetAccess"};
  CUdeviceptr base_ = 0;
  std::size_t reserved_ = 0;
  std::size_t used_ = 0;
  std::vector<CUmemGenericAllocationHandle> handles_;
};

std::shared_ptr<void> DeviceAllocator::allocate(std::size_t bytes, MemoryKind kind) {
  std::shared_ptr<void> memory;
  switch (kind) {
    case MemoryKind::malloc:
      memory = from_cuda_malloc(bytes);
      break;
    case MemoryKind::pool:
      memory = from_default_pool(bytes);
      break;
    case MemoryKind::shareable_pool:
      if (!shareable_pool_) {
        shareable_pool_ = make_shareable_pool();
      }
      memory = from_pool(shareable_pool_, bytes);
      break;
    case MemoryKind::vmm:
      if (!segment_) {
        segment_ = std::make_shared<ExpandableSegment>();
      }
      memory = std::shared_ptr<void>{segment_, segment_->allocate(bytes)};
      break;
    case MemoryKind::managed:
      memory = prefetched_managed(bytes);
      break;
  }
  require(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
  return memory;
}

}  // namespace weft::bench
