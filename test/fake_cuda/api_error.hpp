// The driver API as cuda.h declares it, and the ways in which the fake turns a call down.
#pragma once

// Whatever this library defines of cuda.h is exported.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <cstddef>
#include <cstdio>
#include <cstdlib>

namespace weft::fake_cuda {

// Thrown within a call, which then returns `result`.
struct ApiError {
  CUresult result;
};

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) {
    throw ApiError{otherwise};
  }
}

// For a mistake that the result alone would not explain.
inline void require(bool condition, const char* mistake) {
  if (!condition) {
    std::fprintf(stderr, "fake CUDA driver: refused %s\n", mistake);
    throw ApiError{CUDA_ERROR_INVALID_VALUE};
  }
}

// For what CUDA leaves undefined: no result would be right, and the caller might ignore one.
inline void abort_unless(bool condition, const char* mistake) {
  if (!condition) {
    std::fprintf(stderr, "fake CUDA driver: %s\n", mistake);
    std::abort();
  }
}

inline std::byte* pointer_to(CUdeviceptr address) {
  return reinterpret_cast<std::byte*>(address);
}

inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

}  // namespace weft::fake_cuda
