// The driver API: the program's own memory pools, and sharing them between processes.
#include <fcntl.h>

#include <cstring>

#include "fake_cuda/driver.hpp"

using namespace weft::fake_cuda;

namespace {

Pool& pool_of(Driver& driver, CUmemoryPool handle) {
  const auto found = driver.pools.find(handle);
  abort_unless(found != driver.pools.end(), "a pool was used after it had been destroyed");
  return found->second;
}

CUmemoryPool add_pool(Driver& driver, const Pool& pool) {
  return driver.pools.emplace(new_handle<CUmemoryPool>(), pool).first->first;
}

}  // namespace

extern "C" {

CUresult cuMemPoolCreate(CUmemoryPool* handle, const CUmemPoolProps* properties) {
  return call([&](Driver& driver) {
    driver.machine.gpu_of(properties->location.id);
    *handle = add_pool(driver, {.device = properties->location.id,
                                .is_shareable = properties->handleTypes ==
                                                CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR});
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool handle) {
  return call([&](Driver& driver) { require(driver.pools.erase(handle) == 1); });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, std::size_t bytes, CUmemoryPool handle,
                                 CUstream stream) {
  return call([&](Driver& driver) {
    const Pool& pool = pool_of(driver, handle);
    Context& context = *driver.stream(stream).context;
    require(!pool.is_imported && pool.device == context.device, CUDA_ERROR_NOT_SUPPORTED);
    Region& region = driver.memory.allocate_on_device(Kind::pool, context, bytes);
    region.pool = handle;
    region.extent->is_shareable = pool.is_shareable;
    *address = address_of(region.start());
  });
}

// An exported pointer says all that an importer needs, so any descriptor serves for its pool.
CUresult cuMemPoolExportToShareableHandle(void* descriptor, CUmemoryPool handle,
                                          CUmemAllocationHandleType type,
                                          unsigned long long flags) {
  return call([&](Driver& driver) {
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0 &&
            pool_of(driver, handle).is_shareable);
    const int copy = fcntl(driver.memory.physical_memory().file(), F_DUPFD_CLOEXEC, 0);
    require(copy >= 0, CUDA_ERROR_OPERATING_SYSTEM);
    *static_cast<int*>(descriptor) = copy;
  });
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool* handle, void* descriptor,
                                            CUmemAllocationHandleType type,
                                            unsigned long long flags) {
  return call([&](Driver& driver) {
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0 &&
            fcntl(static_cast<int>(address_of(descriptor)), F_GETFD) >= 0);
    *handle = add_pool(driver, {.is_imported = true});
  });
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc* access, std::size_t count) {
  return call([&](Driver& driver) {
    require(count == 1 && access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
            CUDA_ERROR_NOT_SUPPORTED);
    pool_of(driver, handle).accessor = access->location.id;
  });
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData* data, CUdeviceptr address) {
  return call([&](Driver& driver) {
    const Region* region = driver.memory.find(pointer_to(address));
    require(region != nullptr && region->kind == Kind::pool &&
            region->start() == pointer_to(address) && region->extent &&
            region->extent->is_shareable);
    const IpcHandle handle =
        driver.memory.physical_memory().export_as(*region->extent, region->addresses);
    *data = {};
    std::memcpy(data, &handle, sizeof handle);
  });
}

CUresult cuMemPoolImportPointer(CUdeviceptr* address, CUmemoryPool handle,
                                CUmemPoolPtrExportData* data) {
  return call([&](Driver& driver) {
    const Pool& pool = pool_of(driver, handle);
    const auto exported = weft::base::read_as<IpcHandle>(weft::base::bytes_of(*data));
    Context& context = Driver::current();
    const int gpu = driver.machine.gpu_of(context.device);
    require(pool.is_imported);
    require(
        gpu == exported.gpu || (pool.accessor == context.device && are_peers(gpu, exported.gpu)),
        CUDA_ERROR_INVALID_DEVICE);
    *address = address_of(driver.memory.import(Kind::pool, context, exported).start());
  });
}

}  // extern "C"
