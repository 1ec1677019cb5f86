#include "gpu/driver_thread.hpp"

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/slow_path.hpp"

namespace weft::gpu {

void DriverThread::queue_and_wait(std::function<void()> call) {
  queue_.start_thread("weft-cuda");
  auto work = [this, call = std::move(call)] { run(call); };
  if (is_blocked()) {
    queue_.add(std::move(work));
    return;
  }
  is_awaited_ = true;  // The thread is idle, so this needs no lock.
  queue_.add(std::move(work));
  queue_.wait_until_idle(block_timeout);

  const std::scoped_lock guard{mutex_};
  is_awaited_ = false;
  if (failure_) {
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
  if (is_blocked()) {
    base::announce(
        base::SlowPath::blocked_cuda,
        "a transfer of device memory is held up, because CUDA blocks Weft's calls, as it "
        "does while cudaFree or a kernel's first launch waits for an enqueued call");
  }
}

void DriverThread::run(const std::function<void()>& call) {
  try {
    call();
  } catch (...) {
    const std::scoped_lock guard{mutex_};
    if (!is_awaited_) {
      base::end_process(base::format("a transfer of device memory that CUDA had held up: {}",
                                     base::current_error().what()));
    }
    failure_ = std::current_exception();
  }
}

}  // namespace weft::gpu
