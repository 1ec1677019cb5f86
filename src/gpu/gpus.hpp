// Tells device memory from host memory, and owns a Context for each CUDA context that it meets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/immovable.hpp"
#include "base/scheduler.hpp"
#include "base/settings.hpp"
#include "gpu/courier.hpp"
#include "gpu/cuda_types.hpp"
#include "gpu/kernels.hpp"
#include "gpu/residency.hpp"

namespace weft::gpu {

class Context;
class Driver;

class Gpus : base::Immovable {
 public:
  Gpus(const base::Settings& settings, const KernelSet& kernels, base::Scheduler& scheduler);
  ~Gpus();

  // Whether this process can have device memory: the build has kernels and a driver is installed.
  bool available() const { return driver_ != nullptr; }

  // The context that serves device or managed memory; null for host memory, pinned or not.
  // From here on, cudaMemcpy and cudaMemset on that memory are ordered before our work.
  Context* context_of(const void* address) { return available() ? look_up(address) : nullptr; }

  // The context of one of the program's streams. There is a driver.
  Context& context_of_stream(cu::Stream stream);

  Courier& courier() { return courier_; }

  // Called for each context when it is first met, if it is set.
  std::function<void(const Context&)> on_new_context;

 private:
  Context* look_up(const void* address);
  Context& adopt(cu::Context handle);
  cu::Context primary_context(int ordinal);

  const Driver* driver_;
  KernelSet kernels_;
  Regime regime_;
  base::Scheduler& scheduler_;
  bool always_wait_for_default_stream_;
  Courier courier_;

  // Ended contexts stay here, because buffers and mappings may still point at them.
  std::vector<std::unique_ptr<Context>> contexts_;
  std::vector<cu::Device> retained_devices_;
};

}  // namespace weft::gpu
