#include "gpu/driver_thread.hpp"

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/thread.hpp"
#include "base/slow_path.hpp"

namespace weft::gpu {

DriverThread::~DriverThread() {
  if (thread_.joinable()) {
    {
      const std::scoped_lock guard{mutex_};
      is_ending_ = true;
    }
    changed_.notify_all();
    thread_.join();
  }
}

void DriverThread::drain() {
  std::unique_lock guard{mutex_};
  changed_.wait(guard, [this] { return calls_.empty(); });
}

void DriverThread::queue_and_wait(std::function<void()> call) {
  if (!thread_.joinable()) {
    thread_ = base::start_thread_without_signals("weft-cuda", [this] { run(); });
  }
  std::unique_lock guard{mutex_};
  calls_.push_back(std::move(call));
  if (is_blocked_.exchange(true)) {
    return;
  }
  changed_.notify_all();
  is_awaited_ = true;
  changed_.wait_for(guard, std::chrono::nanoseconds{block_timeout},
                    [this] { return calls_.empty(); });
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

void DriverThread::run() {
  std::unique_lock guard{mutex_};
  while (true) {
    changed_.wait(guard, [this] { return is_ending_ || !calls_.empty(); });
    if (calls_.empty()) {
      return;
    }
    const std::function<void()>& call = calls_.front();
    guard.unlock();
    try {
      call();
      guard.lock();
    } catch (...) {
      guard.lock();
      if (!is_awaited_) {
        base::end_process(base::format("a transfer of device memory that CUDA had held up: {}",
                                       base::current_error().what()));
      }
      failure_ = std::current_exception();
    }
    calls_.pop_front();
    is_blocked_.store(!calls_.empty(), std::memory_order_release);
    changed_.notify_all();
  }
}

}  // namespace weft::gpu
