// Lets an example keep its data on a GPU if there is one, and in host memory otherwise. Its MPI
// calls are the same either way. Compiled by anything but nvcc, it always uses host memory.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <vector>

#ifdef __CUDACC__
#include <cuda_runtime.h>
#define HOST_DEVICE __host__ __device__
#else
#define HOST_DEVICE
#endif

namespace example {

#ifdef __CUDACC__
inline void require(cudaError_t result) {
  if (result != cudaSuccess) {
    std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(result));
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

// Collective. Returns whether every rank has a GPU. The ranks of a node get its GPUs round-robin.
inline bool choose_gpu() {
  int devices = 0;
  int usable = cudaGetDeviceCount(&devices) == cudaSuccess ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &usable, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (usable == 0) {
    return false;
  }
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int local_rank = 0;
  MPI_Comm_rank(node, &local_rank);
  MPI_Comm_free(&node);
  require(cudaSetDevice(local_rank % devices));
  return true;
}

template <class Body>
__global__ void for_each_kernel(std::size_t count, Body body) {
  const std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < count) {
    body(index);
  }
}

// Has the stream call body(0) to body(count - 1).
template <class Body>
void launch(cudaStream_t stream, std::size_t count, Body body) {
  constexpr unsigned threads = 256;
  for_each_kernel<<<count / threads + 1, threads, 0, stream>>>(count, body);
  require(cudaGetLastError());
}
#endif

// All ranks make one together.
class Place {
 public:
  using Array = std::unique_ptr<float, void (*)(float*)>;

  const char* name() const {
#ifdef __CUDACC__
    return on_gpu_ ? "device memory" : "host memory (no GPU was found)";
#else
    return "host memory (built without nvcc)";
#endif
  }

  Array upload(const std::vector<float>& values) const {
#ifdef __CUDACC__
    if (on_gpu_) {
      float* data = nullptr;
      require(cudaMalloc(&data, values.size() * sizeof(float)));
      require(cudaMemcpy(data, values.data(), values.size() * sizeof(float), cudaMemcpyDefault));
      return {data, [](float* allocated) { cudaFree(allocated); }};
    }
#endif
    Array array{new float[values.size()], [](float* allocated) { delete[] allocated; }};
    std::copy(values.begin(), values.end(), array.get());
    return array;
  }

  std::vector<float> download(const float* data, std::size_t count) const {
#ifdef __CUDACC__
    if (on_gpu_) {
      std::vector<float> values(count);
      require(cudaMemcpy(values.data(), data, count * sizeof(float), cudaMemcpyDefault));
      return values;
    }
#endif
    return {data, data + count};
  }

  // Calls body(0) to body(count - 1) and waits for them: MPI does not wait for kernels.
  template <class Body>
  void for_each(std::size_t count, Body body) const {
#ifdef __CUDACC__
    if (on_gpu_) {
      launch(nullptr, count, body);
      require(cudaDeviceSynchronize());
      return;
    }
#endif
    for (std::size_t index = 0; index < count; ++index) {
      body(index);
    }
  }

#ifdef __CUDACC__
  bool on_gpu() const { return on_gpu_; }

 private:
  bool on_gpu_ = choose_gpu();
#endif
};

}  // namespace example
