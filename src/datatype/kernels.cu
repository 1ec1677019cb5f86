// The kernels' entry points. Their bodies are in headers, which compile for the host too.
#include "datatype/copy_kernel.hpp"
#include "datatype/kernel_list.hpp"
#include "datatype/pack_kernel.hpp"
#include "datatype/reduce_kernel.hpp"

namespace weft::datatype {

__device__ __forceinline__ GridThread this_thread() {
  return {std::size_t{blockIdx.x} * blockDim.x + threadIdx.x, std::size_t{gridDim.x} * blockDim.x};
}

// __grid_constant__ lets a body index its arguments without first copying them to local memory.
#define WEFT_ENTRY_POINT(name, Arguments, body)                        \
  extern "C" __global__ void __launch_bounds__(gpu::threads_per_block) \
      weft_##name(const __grid_constant__ Arguments arguments) {       \
    body(arguments, this_thread());                                    \
  }

WEFT_FOR_EACH_KERNEL(WEFT_ENTRY_POINT)

}  // namespace weft::datatype
