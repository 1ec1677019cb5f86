// libcufile.so.0 for the fake driver. Like cuFile's compatibility mode it goes through host memory,
// but it refuses what Weft promises not to ask. The call that FAKE_CUFILE_FAILS names fails.
#include <cuda.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <memory>

#include "mpi/io/cufile_types.hpp"

namespace {

namespace cufile = weft::io::cufile;

constexpr int driver_not_initialized = 5001;
constexpr int not_supported = 5008;
constexpr int cuda_driver_error = 5011;

bool driver_is_open = false;

bool must_fail(const char* call) {
  const char* const failing = std::getenv("FAKE_CUFILE_FAILS");
  return failing != nullptr && std::strcmp(failing, call) == 0;
}

// The real library would rewrite a partial page, and could undo another rank's write.
std::unique_ptr<void, void (*)(void*)> whole_pages(std::size_t bytes, off_t offset) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (bytes % page != 0 || offset % page != 0) {
    std::abort();
  }
  return {std::aligned_alloc(page, bytes), std::free};
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names.
cufile::DriverOpen cuFileDriverOpen;
cufile::HandleRegister cuFileHandleRegister;
cufile::HandleDeregister cuFileHandleDeregister;
cufile::Move cuFileRead;
cufile::Move cuFileWrite;
// NOLINTEND(readability-identifier-naming)

cufile::Result cuFileDriverOpen() {
  driver_is_open = true;
  return {};
}

cufile::Result cuFileHandleRegister(cufile::Handle* handle, cufile::Description* description) {
  if (!driver_is_open || must_fail("cuFileHandleRegister")) {
    return {driver_is_open ? not_supported : driver_not_initialized};
  }
  *handle = new int{description->descriptor};
  return {};
}

void cuFileHandleDeregister(cufile::Handle handle) {
  delete static_cast<int*>(handle);
}

ssize_t cuFileRead(cufile::Handle handle, void* base, std::size_t bytes, off_t file_offset,
                   off_t offset_from_base) {
  const auto stage = whole_pages(bytes, file_offset);
  std::memset(stage.get(), 0, bytes);
  const ssize_t got = pread(*static_cast<int*>(handle), stage.get(), bytes, file_offset);
  if (got < 0) {
    return got;
  }
  // Like the real library, it writes more of the buffer than a short read has filled.
  const CUdeviceptr to = reinterpret_cast<CUdeviceptr>(base) + offset_from_base;
  const bool failed =
      must_fail("cuFileRead") || cuMemcpyHtoD(to, stage.get(), bytes) != CUDA_SUCCESS;
  return failed ? -cuda_driver_error : got;
}

ssize_t cuFileWrite(cufile::Handle handle, void* base, std::size_t bytes, off_t file_offset,
                    off_t offset_from_base) {
  const auto stage = whole_pages(bytes, file_offset);
  const CUdeviceptr from = reinterpret_cast<CUdeviceptr>(base) + offset_from_base;
  if (must_fail("cuFileWrite") || cuMemcpyDtoH(stage.get(), from, bytes) != CUDA_SUCCESS) {
    return -cuda_driver_error;
  }
  return pwrite(*static_cast<int*>(handle), stage.get(), bytes, file_offset);
}

}  // extern "C"
#pragma GCC visibility pop
