#include "gpu/cuda/driver.hpp"

#include "base/error.hpp"

namespace weft::gpu {

const Driver* Driver::load() {
  static const Driver driver;
  return driver.library_.is_loaded() ? &driver : nullptr;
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
