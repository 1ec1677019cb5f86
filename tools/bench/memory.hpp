// Where the buffers live, and the few things that the benchmarks do to them there.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pattern.hpp"

namespace weft::bench {

// Floats in host or device memory, and what they should hold.
struct Region {
  float* data = nullptr;
  std::size_t count = 0;
  Pattern pattern;
  // If not null, the floats are those at these indices of `data`, and not the first ones.
  const int* cells = nullptr;

  // The index in `data`, and in the pattern, of one of the floats.
  BENCH_HOST_DEVICE std::size_t index_of(std::size_t element) const {
    return cells == nullptr ? element : static_cast<std::size_t>(cells[element]);
  }
};

using Buffer = std::shared_ptr<float>;

// Where device memory comes from. Host memory has only the first kind.
enum class MemoryKind { malloc, pool, shareable_pool, vmm, managed };

inline constexpr std::array<std::string_view, 5> memory_kind_names{
    "malloc", "pool", "shareable_pool", "vmm", "managed"};

inline std::string_view name_of(MemoryKind kind) {
  return memory_kind_names.at(static_cast<std::size_t>(kind));
}

// Fills some regions with their patterns for a seed.
using Writer = std::function<void(std::uint32_t seed)>;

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
  virtual Buffer allocate(std::size_t count, MemoryKind kind) = 0;
  // A copy that can be the cells of a region in this memory.
  virtual std::shared_ptr<const int> upload(const std::vector<int>& cells) = 0;

  // On a GPU the writer takes one launch and one synchronisation, however many regions there are.
  virtual Writer writer_of(const std::vector<Region>& regions) = 0;
  virtual std::size_t count_wrong(const Region& region, std::uint32_t seed) = 0;

  // What a program does in place of using a derived datatype.
  virtual void pack(const Region& region, float* packed) = 0;
  virtual void unpack(const float* packed, const Region& region) = 0;

  // On a GPU, cudaDeviceSynchronize.
  virtual void synchronize() = 0;
};

std::unique_ptr<Memory> host_memory();

// Why device memory cannot be used, or nothing if it can.
std::string why_no_gpu();

// Makes the GPU for this rank of the node current. There must be one.
std::unique_ptr<Memory> device_memory(int local_rank);

// Host memory that CUDA has pinned. There must be a GPU.
Buffer allocate_pinned(std::size_t count);

// Fills the current GPU with work for about this long, if it has the GPU to itself, and waits.
void run_long_kernel(std::chrono::microseconds duration);

}  // namespace weft::bench
