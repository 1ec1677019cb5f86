// The device engine's one kernel. Its body is in headers, which compile for the host too.
#include "datatype/step_kernel.hpp"
#include "gpu/engine/cuda_block.cuh"
#include "gpu/engine/worker_kernel.hpp"

namespace weft::datatype {

__device__ gpu::DeviceRing device_rings[gpu::queue_kinds];

extern "C" {
__device__ std::uint64_t weft_launch_gates[gpu::queue_kinds];
}

// __grid_constant__ lets the body index its arguments without first copying them to local memory.
extern "C" __global__ void __launch_bounds__(gpu::worker_threads, gpu::workers_per_multiprocessor)
    weft_worker(const __grid_constant__ gpu::WorkerArguments arguments) {
  __shared__ gpu::Window windows[2];
  const auto queue = static_cast<unsigned>(arguments.queue);
  gpu::run_worker<gpu::CudaBlock>(
      arguments, weft_launch_gates[queue], device_rings[queue], windows,
      [](const gpu::Step& step, std::size_t offset, unsigned bytes) {
        run_tiles(step, offset, bytes, {threadIdx.x, gpu::worker_threads});
      });
}

}  // namespace weft::datatype
