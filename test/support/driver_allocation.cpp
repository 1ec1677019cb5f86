// Each kind of memory that CUDA hands out, allocated as programs do it.
#include <cstdio>
#include <exception>
#include <map>

#include "support/allocation.hpp"
#include "support/cuda.hpp"

namespace weft::test {
namespace {

// CU_MEM_LOCATION_TYPE_HOST_NUMA, which cuda.h has from CUDA 12.2.
constexpr CUmemLocation first_numa_node{static_cast<CUmemLocationType>(3), 0};

CUmemoryPool exportable_pool(int device) {
  static std::map<int, CUmemoryPool> pools;
  CUmemoryPool& pool = pools[device];
  if (pool == nullptr) {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.handleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    CUDA(cuMemPoolCreate)(&pool, &properties);
  }
  return pool;
}

class DriverAllocation final : public Allocation {
 public:
  DriverAllocation(MemoryKind kind, std::size_t bytes, int device)
      : kind_{kind}, bytes_{bytes}, device_{device} {
    const OnDevice scope{device_};
    allocate();
  }

  ~DriverAllocation() override {
    try {
      const OnDevice scope{device_};
      free();
    } catch (const std::exception& error) {
      // A context with a sticky fault frees nothing until it is reset.
      std::fprintf(stderr, "%s\n", error.what());
    }
  }

  std::byte* start() const override { return byte_pointer(start_); }

  void copy(std::byte* to, base::Bytes from) const override {
    const OnDevice scope{device_};
    CUDA(cuMemcpy)(device_pointer(to), device_pointer(from.data()), from.size());
    CUDA(cuStreamSynchronize)(nullptr);
  }

  void set(base::MutableBytes bytes, std::byte value) const override {
    const OnDevice scope{device_};
    CUDA(cuMemsetD8)
    (device_pointer(bytes.data()), static_cast<unsigned char>(value), bytes.size());
    CUDA(cuStreamSynchronize)(nullptr);
  }

 private:
  void allocate() {
    if (kind_ == MemoryKind::pinned) {
      void* pinned = nullptr;
      CUDA(cuMemAllocHost)(&pinned, bytes_);
      start_ = device_pointer(pinned);
    } else if (kind_ == MemoryKind::managed) {
      CUDA(cuMemAllocManaged)(&start_, bytes_, CU_MEM_ATTACH_GLOBAL);
    } else if (kind_ == MemoryKind::device) {
      CUDA(cuMemAlloc)(&start_, bytes_);
    } else if (kind_ == MemoryKind::pool) {
      CUDA(cuMemAllocAsync)(&start_, bytes_, nullptr);
    } else if (kind_ == MemoryKind::pool_exportable) {
      CUDA(cuMemAllocFromPoolAsync)(&start_, bytes_, exportable_pool(device_), nullptr);
    } else {
      create_and_map();
    }
  }

  void create_and_map() {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    const CUmemLocation gpu{CU_MEM_LOCATION_TYPE_DEVICE, device_};
    properties.location = kind_ == MemoryKind::vmm_on_host ? first_numa_node : gpu;
    if (kind_ == MemoryKind::vmm_exportable) {
      properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    }
    std::size_t granule = 0;
    CUDA(cuMemGetAllocationGranularity)(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    bytes_ = base::round_up(bytes_, granule);

    CUmemGenericAllocationHandle handle = 0;
    CUDA(cuMemCreate)(&handle, bytes_, &properties, 0);
    CUDA(cuMemAddressReserve)(&start_, bytes_, 0, 0, 0);
    CUDA(cuMemMap)(start_, bytes_, 0, handle, 0);
    CUDA(cuMemRelease)(handle);
    const CUmemAccessDesc access{gpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUDA(cuMemSetAccess)(start_, bytes_, &access, 1);
  }

  void free() const {
    if (kind_ == MemoryKind::pinned) {
      CUDA(cuMemFreeHost)(start());
    } else if (kind_ == MemoryKind::managed || kind_ == MemoryKind::device) {
      CUDA(cuMemFree)(start_);
    } else if (kind_ == MemoryKind::pool || kind_ == MemoryKind::pool_exportable) {
      CUDA(cuMemFreeAsync)(start_, nullptr);
      CUDA(cuStreamSynchronize)(nullptr);
    } else {
      CUDA(cuMemUnmap)(start_, bytes_);
      CUDA(cuMemAddressFree)(start_, bytes_);
    }
  }

  MemoryKind kind_;
  std::size_t bytes_;
  int device_;
  CUdeviceptr start_ = 0;
};

}  // namespace

bool has_vmm_on_host() {
  constexpr int first_version = 12020;
  int version = 0;
  CUDA(cuDriverGetVersion)(&version);
  return version >= first_version;
}

std::unique_ptr<Allocation> allocate_from_driver(MemoryKind kind, std::size_t bytes, int device) {
  return std::make_unique<DriverAllocation>(kind, bytes, device);
}

}  // namespace weft::test
