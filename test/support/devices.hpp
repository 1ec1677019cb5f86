// The GPUs that a test can use, on the real driver or the fake one.
#pragma once

#include "fake_cuda/control.hpp"

namespace weft::test {

// Initialises CUDA. Gives 0 without a driver or a toolkit, except under with-gpu, where having no
// device is an error: a device test must not pass for want of one.
int device_count();

// Makes a device's primary context current in this thread, as cudaSetDevice does.
void use_device(int device);

// Destroys all that the device's primary context holds, as cudaDeviceReset does. No Memory of that
// device may be left, other than plain host memory.
void reset_device(int device);

// Null on the real driver, and without one. It does not initialise CUDA.
fake_cuda::Control* fake_driver();

}  // namespace weft::test
