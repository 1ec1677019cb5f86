// Where the buffers live, and the few things that the benchmarks do to them there.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "pattern.hpp"

namespace weft::bench {

// Floats in host or device memory, and what they should hold.
struct Region {
  float* data = nullptr;
  std::size_t count = 0;
  Pattern pattern;
};

using Buffer = std::unique_ptr<float, void (*)(float*)>;

// A CUDA stream. Only synchronize() waits.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void* handle() const = 0;
  virtual void fill(const Region& region, std::uint32_t seed) = 0;
  virtual void synchronize() = 0;

  // Captures what `enqueue` puts on the stream, and returns a function that launches that graph.
  virtual std::function<void()> capture(const std::function<void()>& enqueue) = 0;
};

// On the current GPU.
std::unique_ptr<Stream> make_stream();

// Every call has finished its work when it returns, and throws std::runtime_error on failure.
class Memory {
 public:
  virtual ~Memory() = default;

  // The GPU's model, or nothing for host memory.
  virtual std::string gpu_name() const = 0;
  virtual Buffer allocate(std::size_t count) = 0;
  virtual void fill(const Region& region, std::uint32_t seed) = 0;
  virtual std::size_t count_wrong(const Region& region, std::uint32_t seed) = 0;
};

std::unique_ptr<Memory> host_memory();

// Why device memory cannot be used, or nothing if it can.
std::string why_no_gpu();

// Makes the GPU for this rank of the node current. There must be one.
std::unique_ptr<Memory> device_memory(int local_rank);

// Fills the current GPU with work for about this long, if it has the GPU to itself, and waits.
void run_long_kernel(std::chrono::microseconds duration);

}  // namespace weft::bench
