#include "btl_cuda_ipc/copy_batcher.hpp"

#include <exception>
#include <utility>
#include <vector>

#include "base/async/scheduler.hpp"
#include "datatype/copy/copy.hpp"
#include "datatype/kernels.hpp"
#include "gpu/context.hpp"

namespace weft::btl_cuda_ipc {
namespace {

// A kernel starts about 2 us sooner than a copy engine, which leaves the multiprocessors to the
// program: weft-bench latency --buffers device, under MPS.
constexpr std::size_t largest_kernel_copy = 16 * base::mebibyte;

// On an idle stream a larger copy starts at once, since its caller may be about to compute.
constexpr std::size_t largest_delayed_copy = base::mebibyte;

}  // namespace

struct CopyBatcher::Batch {
  gpu::Stream* stream = nullptr;
  std::vector<datatype::DeviceCopy> copies;
  bool launched = false;
  std::exception_ptr error;

  void launch() {
    try {
      if (!std::exchange(launched, true)) {
        datatype::enqueue_copies(*stream, copies);
      }
    } catch (...) {
      error = std::current_exception();
    }
  }
};

base::Task<> CopyBatcher::copy(datatype::Buffer to, datatype::Buffer from) {
  to.device->last_active().note_device_work();
  if (!to.contiguous() || to.bytes > largest_kernel_copy) {
    co_await datatype::copy(to, from);
    co_return;
  }
  gpu::Stream& stream = to.device->stream(gpu::StreamKind::on_device);
  if (!newest_ || newest_->launched || newest_->stream != &stream) {
    newest_ = std::make_shared<Batch>();
    newest_->stream = &stream;
  }
  const std::shared_ptr<Batch> batch = newest_;
  batch->copies.push_back({to.address, from.address, to.bytes});
  if (to.bytes <= largest_delayed_copy || stream.is_busy()) {
    co_await base::yield();
  }
  batch->launch();

  // Even after a failure, since a part of the batch may be under way.
  co_await stream.finish();
  if (batch->error) {
    std::rethrow_exception(batch->error);
  }
}

}  // namespace weft::btl_cuda_ipc
