// A block of threads on a GPU, as worker_kernel.hpp uses it.
#pragma once

#include <cstdint>

#include "gpu/engine/worker_kernel.hpp"

namespace weft::gpu {

struct CudaBlock {
  __device__ static unsigned index() { return blockIdx.x; }
  __device__ static unsigned count() { return gridDim.x; }
  __device__ static unsigned thread() { return threadIdx.x; }
  __device__ static unsigned threads() { return worker_threads; }

  __device__ static std::int64_t nanoseconds() {
    std::int64_t time = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  }

  // Both are barriers.
  __device__ static void synchronize() { __syncthreads(); }
  __device__ static bool any(bool holds) { return __syncthreads_or(holds) != 0; }

  // A value for each lane of a warp. A thread may look only at its own.
  template <class Value>
  struct PerLane {
    Value own;

    __device__ const Value& operator[](unsigned /*lane*/) const { return own; }
  };

  template <class Function>
  __device__ static auto for_lanes(const Function& function) {
    return PerLane<decltype(function(0))>{function(threadIdx.x % warp_lanes)};
  }

  // A bit for each lane that passes the test.
  template <class Test>
  __device__ static unsigned ballot(const Test& test) {
    return __ballot_sync(~0U, test(threadIdx.x % warp_lanes));
  }

  __device__ static unsigned bit_width(unsigned bits) { return warp_lanes - __clz(bits); }

  // Through the data cache. The constant cache would serve the lanes one by one.
  __device__ static WordPair load_argument(const std::uint64_t* words) {
    WordPair pair;
    asm("ld.v2.u64 {%0, %1}, [%2];" : "=l"(pair.first), "=l"(pair.second) : "l"(words));
    return pair;
  }

  // The loads acquire, and the stores are relaxed. All have system scope.
  __device__ static WordPair load_pair(const std::uint64_t* words) {
    WordPair pair;
    asm volatile("ld.acquire.sys.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(pair.first), "=l"(pair.second)
                 : "l"(words)
                 : "memory");
    return pair;
  }

  __device__ static std::uint64_t load_acquire(const std::uint64_t* word) {
    std::uint64_t value = 0;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
  }

  __device__ static void store_pair(std::uint64_t* words, const WordPair& pair) {
    asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};" ::"l"(words), "l"(pair.first),
                 "l"(pair.second)
                 : "memory");
  }

  __device__ static void store(std::uint64_t* word, std::uint64_t value) {
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
  }

  template <Scope scope>
  __device__ static void fence() {
    if constexpr (scope == Scope::gpu) {
      asm volatile("fence.acq_rel.gpu;" ::: "memory");
    } else {
      asm volatile("fence.acq_rel.sys;" ::: "memory");
    }
  }

  __device__ static std::uint32_t fetch_add(std::uint32_t* counter, std::uint32_t value) {
    return atomicAdd(counter, value);
  }

  __device__ static std::uint64_t fetch_max(std::uint64_t* word, std::uint64_t value) {
    return atomicMax_system(reinterpret_cast<unsigned long long*>(word), value);
  }
};

}  // namespace weft::gpu
