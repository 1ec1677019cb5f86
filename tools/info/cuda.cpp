#include "tools/info/cuda.hpp"

#include <unistd.h>

#include "base/async/scheduler.hpp"
#include "base/error.hpp"
#include "datatype/kernels.hpp"
#include "gpu/context.hpp"
#include "gpu/context_registry.hpp"
#include "topo/visible_gpus.hpp"

namespace weft::info {
namespace {

namespace cu = gpu::cu;

CudaDevice describe_device(const gpu::Driver& driver, int ordinal) {
  CudaDevice device;
  driver.device_get(&device.handle, ordinal);
  driver.device_get_uuid(&device.uuid, device.handle);
  int value = 0;
  const auto knows = [&](cu::DeviceAttribute attribute) {
    return driver.device_get_attribute.attempt(&value, attribute, device.handle) ==
           cu::Result::success;
  };
  if (knows(cu::DeviceAttribute::mps_enabled)) {
    device.mps = value != 0 ? Mps::on : Mps::off;
  }
  device.has_dma_buf = knows(cu::DeviceAttribute::dma_buf_supported) && value != 0;
  return device;
}

}  // namespace

Cuda::Cuda(const base::Settings& settings, int local_rank, std::size_t buffer_bytes) {
  if (datatype::kernels().image == nullptr) {
    failure_ = "this Weft was built without CUDA";
    return;
  }
  if (!settings.gpu) {
    state_ = State::turned_off;
    failure_ = "WEFT_GPU is 0";
    return;
  }
  driver_ = gpu::Driver::load();
  if (driver_ == nullptr) {
    state_ = State::no_library;
    failure_ = "libcuda.so.1 cannot be loaded";
    return;
  }
  try {
    state_ = State::cannot_start;
    start();
    state_ = State::cannot_use_gpu;
    use_gpu(settings, local_rank, buffer_bytes);
    state_ = State::working;
  } catch (const base::Error& error) {
    failure_ = error.what();
  }
}

// The buffer goes with the context.
Cuda::~Cuda() {
  if (context_ != nullptr) {
    driver_->primary_context_release.attempt(own_->handle);
  }
}

bool Cuda::are_peers(const CudaDevice& one, const CudaDevice& other) const {
  int reachable = 0;
  driver_->device_can_access_peer(&reachable, one.handle, other.handle);
  return reachable != 0;
}

void Cuda::start() {
  driver_->get_version.attempt(&version_);
  start_result_ = driver_->initialize.attempt(0);
  driver_->initialize.check(start_result_);
  int count = 0;
  driver_->device_get_count(&count);
  if (count == 0) {
    start_result_ = cu::Result::no_device;
    base::fail(MPI_ERR_OTHER, "CUDA shows no GPU");
  }
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    devices_.push_back(describe_device(*driver_, ordinal));
  }
}

void Cuda::use_gpu(const base::Settings& settings, int local_rank, std::size_t buffer_bytes) {
  own_ = &devices_[topo::own_gpu_is_first(environ) ? 0 : local_rank % devices_.size()];
  driver_->primary_context_retain(&context_, own_->handle);
  const gpu::ContextGuard context_guard{*driver_, context_};
  void* memory = nullptr;
  driver_->memory_allocate(&memory, buffer_bytes);
  buffer_ = static_cast<std::byte*>(memory);

  // A driver that is too old for the kernels shows only here.
  base::Scheduler unused;
  gpu::ContextRegistry gpus{settings, datatype::kernels(), unused};
  const gpu::Context* context = gpus.context_of(buffer_);
  if (context != nullptr && context->kernel_failure() != gpu::cu::Result::success) {
    kernel_failure_ = driver_->name_of(context->kernel_failure());
  }
}

}  // namespace weft::info
