#include "gpu/gpus.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "gpu/context.hpp"
#include "gpu/driver.hpp"
#include "gpu/parking.hpp"

namespace weft::gpu {
namespace {

Regime regime_named(std::string_view name) {
  if (name == "auto") {
    return Regime::detect;
  }
  return name == "sliced" ? Regime::sliced : Regime::concurrent;
}

}  // namespace

Gpus::Gpus(const base::Settings& settings, const KernelSet& kernels, base::Scheduler& scheduler)
    : driver_{settings.gpu && kernels.image != nullptr ? Driver::load() : nullptr},
      kernels_{kernels},
      regime_{regime_named(settings.gpu_regime)},
      scheduler_{scheduler},
      always_wait_for_default_stream_{settings.gpu_wait_default_stream} {}

Gpus::~Gpus() {
  contexts_.clear();
  for (const cu::Device device : retained_devices_) {
    driver_->primary_context_release.attempt(device);
  }
}

Context* Gpus::look_up(const void* address) {
  using enum cu::PointerAttribute;
  static constexpr std::array questions{memory_type, is_managed, context, device_ordinal};
  cu::MemoryType type = cu::MemoryType::unknown;
  unsigned managed = 0;
  cu::Context handle = nullptr;
  int ordinal = 0;
  std::array<void*, questions.size()> answers{&type, &managed, &handle, &ordinal};
  const cu::Result result = driver_->pointer_get_attributes.attempt(
      questions.size(), questions.data(), answers.data(), address);

  // Until the program initialises CUDA, and after it has ended, the driver refuses at once.
  if (result != cu::Result::success && (contexts_.empty() || result == cu::Result::deinitialized)) {
    return nullptr;
  }
  driver_->pointer_get_attributes.check(result);
  if (type != cu::MemoryType::device && managed == 0) {
    return nullptr;
  }

  // Pool and VMM memory belongs to a device, not to a context.
  Context& owner = adopt(handle != nullptr ? handle : primary_context(ordinal));
  if (!Parking::anywhere()) {
    owner.load_kernels();
  }
  owner.make_copies_synchronous(address);
  if (always_wait_for_default_stream_) {
    owner.wait_for_default_stream();
  }
  owner.residency().note_call();
  return &owner;
}

Context& Gpus::context_of_stream(cu::Stream stream) {
  cu::Context handle = nullptr;
  driver_->stream_get_context(stream, &handle);
  return adopt(handle);
}

Context& Gpus::adopt(cu::Context handle) {
  const auto newest = std::find_if(contexts_.rbegin(), contexts_.rend(),
                                   [&](const auto& known) { return known->handle() == handle; });
  if (newest != contexts_.rend() && (*newest)->alive()) {
    return **newest;
  }
  Context& context = *contexts_.emplace_back(
      std::make_unique<Context>(*driver_, handle, kernels_, regime_, scheduler_, courier_));
  if (on_new_context) {
    on_new_context(context);
  }
  return context;
}

cu::Context Gpus::primary_context(int ordinal) {
  cu::Device device = 0;
  driver_->device_get(&device, std::max(ordinal, 0));
  unsigned flags = 0;
  int active = 0;
  driver_->primary_context_get_state(device, &flags, &active);

  // We keep a reference only where the program has none, so that its release still ends it.
  cu::Context handle = nullptr;
  driver_->primary_context_retain(&handle, device);
  if (active != 0) {
    driver_->primary_context_release(device);
  } else {
    retained_devices_.push_back(device);
  }
  return handle;
}

}  // namespace weft::gpu
