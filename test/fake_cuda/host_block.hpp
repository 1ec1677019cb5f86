// A block of one thread on the host, as gpu/engine/worker_kernel.hpp uses it.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <utility>

#include "base/cpu.hpp"
#include "gpu/engine/worker_kernel.hpp"

namespace weft::fake_cuda {

// Its one thread also plays each lane of the first warp.
struct HostBlock {
  // Set these before running a block.
  static inline unsigned running = 0;
  static inline unsigned blocks = 0;
  static inline base::Nanoseconds (*clock)() = base::now;

  static unsigned index() { return running; }
  static unsigned count() { return blocks; }
  static unsigned thread() { return 0; }
  static unsigned threads() { return 1; }
  static std::int64_t nanoseconds() { return clock(); }

  static void synchronize() {}
  static bool any(bool holds) { return holds; }

  template <class Value>
  using PerLane = std::array<Value, gpu::warp_lanes>;

  template <class Function>
  static auto for_lanes(const Function& function) {
    PerLane<decltype(function(0))> values{};
    for (unsigned lane = 0; lane < values.size(); ++lane) {
      values[lane] = function(lane);
    }
    return values;
  }

  template <class Test>
  static unsigned ballot(const Test& test) {
    unsigned bits = 0;
    for (unsigned lane = 0; lane < gpu::warp_lanes; ++lane) {
      bits |= (test(lane) ? 1U : 0U) << lane;
    }
    return bits;
  }

  static unsigned bit_width(unsigned bits) { return std::bit_width(bits); }

  static gpu::WordPair load_argument(const std::uint64_t* words) { return {words[0], words[1]}; }

  static gpu::WordPair load_pair(const std::uint64_t* words) {
    return {load_acquire(words), load_acquire(words + 1)};
  }

  static void store_pair(std::uint64_t* words, const gpu::WordPair& pair) {
    store(words, pair.first);
    store(words + 1, pair.second);
  }

  static std::uint64_t load_acquire(const std::uint64_t* word) {
    return std::atomic_ref{*const_cast<std::uint64_t*>(word)}.load(std::memory_order_acquire);
  }

  // Every store is a release instead, which ThreadSanitizer understands.
  template <gpu::Scope>
  static void fence() {}

  static void store(std::uint64_t* word, std::uint64_t value) {
    std::atomic_ref{*word}.store(value, std::memory_order_release);
  }

  static std::uint32_t fetch_add(std::uint32_t* counter, std::uint32_t value) {
    return std::exchange(*counter, *counter + value);
  }

  static std::uint64_t fetch_max(std::uint64_t* word, std::uint64_t value) {
    return std::exchange(*word, std::max(*word, value));
  }
};

}  // namespace weft::fake_cuda
