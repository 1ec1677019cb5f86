#include "gpu/context_registry.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.hpp"
#include "gpu/context.hpp"
#include "gpu/cuda/driver.hpp"
#include "gpu/pending_stream_wait.hpp"

namespace weft::gpu {
namespace {

SharingMode sharing_mode_named(std::string_view name) {
  if (name == "auto") {
    return SharingMode::detect;
  }
  return name == "sliced" ? SharingMode::sliced : SharingMode::concurrent;
}

}  // namespace

ContextRegistry::ContextRegistry(const base::Settings& settings, const KernelSet& kernels,
                                 base::Scheduler& scheduler)
    : driver_{settings.gpu && kernels.image != nullptr ? Driver::load() : nullptr},
      kernels_{kernels},
      sharing_mode_{sharing_mode_named(settings.gpu_regime)},
      scheduler_{scheduler},
      always_wait_for_default_stream_{settings.gpu_wait_default_stream} {}

ContextRegistry::~ContextRegistry() {
  contexts_.clear();
  for (const cu::Device device : retained_devices_) {
    driver_->primary_context_release.attempt(device);
  }
}

Context* ContextRegistry::look_up(base::Bytes buffer) {
  using enum cu::PointerAttribute;
  static constexpr std::array questions{memory_type, is_managed, context, device_ordinal};
  cu::MemoryType type = cu::MemoryType::unknown;
  unsigned managed = 0;
  cu::Context handle = nullptr;
  int ordinal = 0;
  std::array<void*, questions.size()> answers{&type, &managed, &handle, &ordinal};
  const cu::Result result = driver_->pointer_get_attributes.attempt(
      questions.size(), questions.data(), answers.data(), buffer.data());

  // Until the program initialises CUDA, and after it has ended, the driver refuses at once.
  if (result != cu::Result::success && (contexts_.empty() || result == cu::Result::deinitialized)) {
    return nullptr;
  }
  driver_->pointer_get_attributes.check(result);
  if (type != cu::MemoryType::device && managed == 0) {
    const bool is_vmm_or_pool = type == cu::MemoryType::host && handle == nullptr;
    const std::optional<int> gpu =
        is_vmm_or_pool ? gpu_for_host_memory(buffer.data()) : std::nullopt;
    if (!gpu) {
      return nullptr;
    }
    ordinal = *gpu;
  }

  // Pool and VMM memory belongs to a device, not to a context.
  Context& owner = adopt(handle != nullptr ? handle : primary_context(ordinal));
  if (!PendingStreamWait::exists()) {
    owner.load_kernels();
  }
  owner.sync_memops().order_before(buffer);
  if (always_wait_for_default_stream_) {
    owner.wait_for_default_stream();
  }
  owner.last_active().note_call();
  return &owner;
}

// VMM memory can lie on the host and yet be mapped for GPUs alone. It then has no host pointer.
// Returns nothing if the host may touch it, and otherwise a GPU that may: the thread's, if
// possible.
std::optional<int> ContextRegistry::gpu_for_host_memory(const void* address) const {
  static constexpr cu::PointerAttribute question = cu::PointerAttribute::host_pointer;
  void* host_pointer = nullptr;
  void* answer = static_cast<void*>(&host_pointer);
  driver_->pointer_get_attributes(1, &question, &answer, address);
  if (host_pointer != nullptr) {
    return std::nullopt;
  }
  int count = 0;
  cu::Device current = 0;
  driver_->device_get_count(&count);
  driver_->context_get_device.attempt(&current);
  for (int step = 0; step < count; ++step) {
    const cu::DeviceLocation location{.ordinal = (current + step) % count};
    std::uint64_t access = 0;
    driver_->memory_get_access.attempt(&access, &location, address);
    if (access != 0) {
      return location.ordinal;
    }
  }
  base::fail(MPI_ERR_BUFFER,
             "neither the host nor any GPU has access to the buffer; call cuMemSetAccess first");
}

void ContextRegistry::order_copies_in_all_contexts() {
  for (const std::unique_ptr<Context>& context : contexts_) {
    context->sync_memops().order_before_reused_buffers();
    if (always_wait_for_default_stream_ && context->alive()) {
      context->wait_for_default_stream();
    }
  }
}

Context& ContextRegistry::context_of_stream(cu::Stream stream) {
  cu::Context handle = nullptr;
  driver_->stream_get_context(stream, &handle);

  // A green context is a part of the primary one. What is made in it belongs to the primary
  // context, so nothing tells us when the program destroys it.
  cu::GreenContext green = nullptr;
  driver_->stream_get_green_context.attempt(stream, &green);
  if (green != nullptr) {
    const ContextGuard context_guard{*driver_, handle};
    cu::Device device = 0;
    driver_->context_get_device(&device);
    handle = primary_context(device);
  }
  return adopt(handle);
}

Context& ContextRegistry::adopt(cu::Context handle) {
  const auto newest = std::find_if(contexts_.rbegin(), contexts_.rend(),
                                   [&](const auto& known) { return known->handle() == handle; });
  if (newest != contexts_.rend() && (*newest)->alive()) {
    return **newest;
  }
  Context& context = *contexts_.emplace_back(std::make_unique<Context>(
      *driver_, handle, kernels_, sharing_mode_, scheduler_, driver_thread_));
  if (on_new_context) {
    on_new_context(context);
  }
  return context;
}

cu::Context ContextRegistry::primary_context(int ordinal) {
  cu::Device device = 0;
  driver_->device_get(&device, std::max(ordinal, 0));

  // We keep a reference only where the program has none, so that its release still ends it.
  cu::Context handle = active_primary_context(*driver_, device);
  if (handle == nullptr) {
    driver_->primary_context_retain(&handle, device);
    retained_devices_.push_back(device);
  }
  return handle;
}

}  // namespace weft::gpu
