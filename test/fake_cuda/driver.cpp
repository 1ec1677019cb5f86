#include "fake_cuda/driver.hpp"

#include <algorithm>
#include <utility>

namespace weft::fake_cuda {

ContextStack& ContextStack::of_this_thread() {
  thread_local ContextStack stack;
  return stack;
}

void ContextStack::push(Context& context) {
  abort_unless(depth_ < contexts_.size(), "contexts are pushed and never popped");
  contexts_[depth_++] = &context;
}

void ContextStack::pop() {
  depth_ -= depth_ == 0 ? 0 : 1;
}

Driver::Driver(Machine described, std::mutex& mutex)
    : machine{std::move(described)}, streams{mutex, machine.has_one_queue} {
  for (CUdevice device = 0; device < machine.device_count(); ++device) {
    contexts.push_back({.device = device, .primary = true});
  }
}

Context& Driver::current() {
  Context* context = ContextStack::of_this_thread().top();
  require(context != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  context->require_healthy();
  return context->parent == nullptr ? *context : *context->parent;
}

Context& Driver::context(CUcontext handle) {
  const auto found = std::find_if(contexts.begin(), contexts.end(),
                                  [&](Context& known) { return known.handle() == handle; });
  require(found != contexts.end(), CUDA_ERROR_INVALID_CONTEXT);
  abort_unless(found->active || found->primary, "a context was used after it had been destroyed");
  return *found;
}

Context& Driver::primary_context(CUdevice device) {
  machine.gpu_of(device);
  return contexts[device];
}

Context& Driver::create_context(CUdevice device) {
  machine.gpu_of(device);
  const auto ended = std::find_if(contexts.begin(), contexts.end(), [](const Context& known) {
    return !known.primary && !known.active;
  });
  Context& context = ended == contexts.end() ? contexts.emplace_back() : *ended;
  context.device = device;
  start(context);
  return context;
}

void Driver::start(Context& context) {
  context.active = true;
  context.legacy_stream = streams.create(context, Order::is_legacy);
}

void Driver::end(Context& context) {
  streams.synchronize_device(context.device);
  streams.destroy_all_of(context);
  std::erase_if(modules, [&](const auto& entry) { return entry.second.context == &context; });
  std::erase_if(events, [&](const auto& entry) { return entry.second.context == &context; });
  memory.remove_all_of(context);
  context = {.device = context.device, .primary = context.primary, .retains = context.retains};
}

Stream& Driver::stream(CUstream handle) {
  const bool is_default =
      handle == nullptr || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
  Stream& named = streams.at(is_default ? current().legacy_stream : handle);
  named.context->require_healthy();
  return named;
}

Module& Driver::module(CUmodule handle) {
  const auto found = modules.find(handle);
  abort_unless(found != modules.end(), "a module was used after it, or its context, had ended");
  return found->second;
}

}  // namespace weft::fake_cuda
