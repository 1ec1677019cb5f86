// Replaces cuda.cpp and driver_allocation.cpp in a build without the CUDA toolkit.
#include "base/error.hpp"
#include "support/allocation.hpp"
#include "support/devices.hpp"

namespace weft::test {
namespace {

[[noreturn]] void refuse() {
  base::fail(MPI_ERR_OTHER, "this test needs a GPU, but was built without the CUDA toolkit");
}

}  // namespace

int device_count() {
  return 0;
}

void use_device(int /*device*/) {
  refuse();
}

void reset_device(int /*device*/) {
  refuse();
}

fake_cuda::Control* fake_driver() {
  return nullptr;
}

bool has_vmm_on_host() {
  return false;
}

std::unique_ptr<Allocation> allocate_from_driver(MemoryKind /*kind*/, std::size_t /*bytes*/,
                                                 int /*device*/) {
  refuse();
}

}  // namespace weft::test
