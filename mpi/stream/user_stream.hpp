// A program's CUDA stream, and all that Weft puts on it.
//
// Any call here may block until a parked stream moves on, so make them without the engine's lock.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "base/immovable.hpp"
#include "datatype/copy/pack_kernel.hpp"
#include "gpu/block_cache.hpp"
#include "gpu/cuda/cuda_types.hpp"
#include "mpi/stream/ferry_kernel.hpp"
#include "mpi/stream/handover_kernel.hpp"

namespace weft::gpu {
class Context;
}

namespace weft::stream {

// This folder's kernels in one context.
class Kernels : base::Immovable {
 public:
  explicit Kernels(gpu::Context& context);
  ~Kernels();

  gpu::Context& context() const { return context_; }

 private:
  friend class UserStream;

  gpu::Context& context_;
  gpu::cu::Module module_ = nullptr;
  gpu::cu::Function ferry_runs_ = nullptr;
  gpu::cu::Function ferry_layout_ = nullptr;
  gpu::cu::Function hand_over_ = nullptr;
  gpu::cu::Function fold_ = nullptr;
  bool can_start_early_ = false;
};

// The blocks of a layout that are too many for a kernel's arguments.
struct BlockTable {
  gpu::Block pinned;
  gpu::Block on_device;  // Null if the GPU is too full. The kernel then reads across the bus.
  std::size_t bytes = 0;
};

// A copy between a device buffer and pinned memory, in either direction.
struct Crossing {
  FerriedRun run{};  // With a layout, only its size and `arrived` count.
  std::unique_ptr<datatype::InlinePack> layout;
  BlockTable table;
};

// The graph into which a stream is being captured.
struct Capture {
  std::uint64_t id = 0;
  gpu::cu::Graph graph = nullptr;
};

class UserStream {
 public:
  UserStream(const Kernels& kernels, gpu::cu::Stream handle);

  gpu::Context& context() const { return kernels_.context(); }

  std::optional<Capture> capture() const;

  // The flag is set, by a thread of the driver's, once neither the graph nor any copy of it is
  // left.
  std::shared_ptr<const std::atomic<bool>> watch_for_end(const Capture& capture) const;

  // Makes the copies, if there are any, and then gives the signal.
  void ferry(std::span<const Crossing* const> crossings, Signal signal) const;

  void wait_for(std::uint32_t* word, std::uint32_t value) const;

  // Waits until each of these pairs of a LinkEnd has a byte set.
  void wait_for_slots(std::span<const void* const> pairs) const;

  void hand_over(const Handovers& handovers) const;
  void fold(const Fold& fold) const;

 private:
  void ferry_layout(const Crossing& crossing, Signal signal) const;

  template <class Arguments>
  void launch_ferry(gpu::cu::Function kernel, std::size_t vectors, Arguments arguments) const;

  void launch(gpu::cu::Function kernel, std::size_t work_items, std::size_t most_blocks,
              const void* arguments, bool follows_wait) const;

  void write(const Signal& signal) const;

  const Kernels& kernels_;
  gpu::cu::Stream handle_;

  // What must be current for a default stream's handle to name it: context(), or a green context.
  gpu::cu::Context own_context_ = nullptr;
};

}  // namespace weft::stream
