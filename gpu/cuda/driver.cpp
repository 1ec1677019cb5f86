#include "gpu/cuda/driver.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace weft::gpu {

const Driver* Driver::load() {
  // The driver is never unloaded: the program may be using it too.
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return nullptr;
  }
  static const Driver driver{library};
  return &driver;
}

void* Driver::find(const char* name) const {
  return dlsym(library_, name);
}

const char* Driver::name_of(cu::Result result) const {
  const char* name = nullptr;
  const bool is_known = get_error_name.attempt(result, &name) == cu::Result::success;
  return is_known ? name : "an unknown CUDA error";
}

void Driver::fail(const char* call, cu::Result result) const {
  base::fail(result == cu::Result::out_of_memory ? MPI_ERR_NO_MEM : MPI_ERR_OTHER,
             "{} failed with {} ({})", call, name_of(result), static_cast<int>(result));
}

}  // namespace weft::gpu
