// The kernels' entry points. Their bodies are in headers, which compile for the host too.
#include "datatype/copy/copy_kernel.hpp"
#include "datatype/copy/pack_kernel.hpp"
#include "datatype/kernel_list.hpp"
#include "datatype/op/reduce_kernel.hpp"

namespace weft::datatype {

__device__ unsigned finished_blocks[gpu::CompletionFlag::block_counters];

// Each block's writes are ordered before its count, and all counts before the flag, so whoever sees
// the flag sees the whole grid's work. The count wraps to zero, ready for the next kernel.
__device__ __forceinline__ void signal_completion(const gpu::CompletionFlag& signal) {
  __syncthreads();
  if (threadIdx.x != 0 || signal.flag == nullptr) {
    return;
  }
  if (const unsigned others = gridDim.x - 1; others != 0) {
    __threadfence();
    if (atomicInc(&finished_blocks[signal.block_counter], others) != others) {
      return;
    }
  }
  __threadfence_system();
  *static_cast<volatile std::uint32_t*>(signal.flag) = signal.value;
}

// __grid_constant__ lets a body index its arguments without first copying them to local memory.
#define WEFT_ENTRY_POINT(name, Arguments, body)                                              \
  extern "C" __global__ void __launch_bounds__(gpu::threads_per_block)                       \
      weft_##name(const __grid_constant__ Arguments arguments, gpu::CompletionFlag signal) { \
    body(arguments, this_thread());                                                          \
    signal_completion(signal);                                                               \
  }

WEFT_FOR_EACH_KERNEL(WEFT_ENTRY_POINT)

}  // namespace weft::datatype
