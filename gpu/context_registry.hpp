// Tells device memory from host memory, and owns a Context for each CUDA context that it meets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/async/scheduler.hpp"
#include "base/bytes.hpp"
#include "base/config/settings.hpp"
#include "base/immovable.hpp"
#include "gpu/cuda/cuda_types.hpp"
#include "gpu/driver_thread.hpp"
#include "gpu/kernels.hpp"
#include "gpu/last_active.hpp"

namespace weft::gpu {

class Context;
class Driver;

class ContextRegistry : base::Immovable {
 public:
  ContextRegistry(const base::Settings& settings, const KernelSet& kernels,
                  base::Scheduler& scheduler);
  ~ContextRegistry();

  // Whether this process can have device memory: the build has kernels and a driver is installed.
  bool available() const { return driver_ != nullptr; }

  // The context that serves memory which only a GPU may touch, or managed memory. Null for host
  // memory, pinned or not. The program's cudaMemcpy and cudaMemset calls on the `bytes` from
  // `address`, which may have gaps, are ordered before our work.
  Context* context_of(const void* address, std::size_t bytes = 1) {
    return available() ? look_up({static_cast<const std::byte*>(address), bytes}) : nullptr;
  }

  // The same ordering, for a call that uses buffers which were given to an earlier one.
  void order_copies_before_reused_buffers() {
    if (!contexts_.empty()) {
      order_copies_in_all_contexts();
    }
  }

  // The context of one of the program's streams. There is a driver.
  Context& context_of_stream(cu::Stream stream);

  DriverThread& driver_thread() { return driver_thread_; }

  // Called for each context when it is first met, if it is set.
  std::function<void(const Context&)> on_new_context;

 private:
  Context* look_up(base::Bytes buffer);
  std::optional<int> gpu_for_host_memory(const void* address) const;
  void order_copies_in_all_contexts();
  Context& adopt(cu::Context handle);
  cu::Context primary_context(int ordinal);

  const Driver* driver_;
  KernelSet kernels_;
  SharingMode sharing_mode_;
  base::Scheduler& scheduler_;
  bool always_wait_for_default_stream_;
  DriverThread driver_thread_;

  // Ended contexts stay here, because buffers and mappings may still point at them.
  std::vector<std::unique_ptr<Context>> contexts_;
  std::vector<cu::Device> retained_devices_;
};

}  // namespace weft::gpu
