// The kernels' entry points. Their bodies are in headers, which compile for the host too.
#include "mpi/stream/ferry_kernel.hpp"
#include "mpi/stream/handover_kernel.hpp"

namespace weft::stream {

// From Hopper on, a kernel may be launched while the one before it in its stream is still running,
// which hides a microsecond or two. This lets the next one be, and waits for the last one's end.
__device__ __forceinline__ void follow_closely() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

#define WEFT_ENTRY_POINT(name, Arguments)                        \
  extern "C" __global__ void __launch_bounds__(ferry_threads)    \
      weft_##name(const __grid_constant__ Arguments arguments) { \
    follow_closely();                                            \
    name##_body(arguments, datatype::this_thread());             \
  }

WEFT_ENTRY_POINT(ferry_runs, FerryRuns)
WEFT_ENTRY_POINT(ferry_layout, FerryLayout)
WEFT_ENTRY_POINT(hand_over, Handovers)
WEFT_ENTRY_POINT(fold, Fold)

}  // namespace weft::stream
