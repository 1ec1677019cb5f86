// What lets one text compile for the host and for the GPU.
#pragma once

#include <cstring>

#if defined(__CUDACC__)
#define WEFT_ANYWHERE __host__ __device__ __forceinline__
#define WEFT_IN_KERNEL __device__ __forceinline__
#define WEFT_OUT_OF_LINE __device__ __noinline__ inline
#else
// The mock driver runs the kernels' code on the host.
#define WEFT_ANYWHERE [[gnu::always_inline]] inline
#define WEFT_IN_KERNEL inline
#define WEFT_OUT_OF_LINE inline
#endif

// An array stays in a GPU's registers only if the loops that index it are unrolled.
#if defined(__CUDA_ARCH__)
#define WEFT_UNROLLED _Pragma("unroll")
#define WEFT_ROLLED _Pragma("unroll 1")
#else
#define WEFT_UNROLLED
#define WEFT_ROLLED
#endif

namespace weft::gpu {

template <class To, class From>
WEFT_ANYWHERE To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

}  // namespace weft::gpu
