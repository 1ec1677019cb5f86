// Makes CUDA calls for the holder of the engine's lock, when they could block it for good.
//
// A program's cudaFree, or its first launch of a kernel, waits for a stream that is blocked on a
// wait, and meanwhile blocks the calls of every other thread. If one of those held the lock,
// progress could never release that stream. So a separate thread makes them, under a time-out.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <type_traits>
#include <utility>

#include "base/cpu.hpp"
#include "base/os/work_queue.hpp"
#include "gpu/pending_stream_wait.hpp"

namespace weft::gpu {

// Use it under the engine's lock. Calls are made in the order in which they are given.
class DriverThread {
 public:
  // All progress stops for this long when CUDA begins to block. A shorter wait would mistake a slow
  // call or a busy machine for blocking.
  static constexpr base::Nanoseconds block_timeout = 250 * base::millisecond;

  // Until this call the program has one thread, which nothing can block. It calls CUDA itself.
  void expect_threads() { sole_thread_ = {}; }

  // Makes the call and throws what it throws, unless CUDA blocks it. It is then made later, and its
  // failure ends the process, since its caller has gone on as if it had worked.
  template <class Call>
  void post(Call call) {
    if (is_blocked() ||
        (PendingStreamWait::exists() && std::this_thread::get_id() != sole_thread_)) {
      queue_and_wait(std::move(call));
    } else {
      call();
    }
  }

  // The same for a call with a result, which holds its failure too. See is_ready().
  template <class Call>
  auto submit(Call call) {
    auto task = std::make_shared<std::packaged_task<std::invoke_result_t<Call>()>>(std::move(call));
    auto future = task->get_future().share();
    post([task] { (*task)(); });
    return future;
  }

  // As post(), but always on the other thread.
  void queue_and_wait(std::function<void()> call);

  // Whether CUDA has blocked a call, and some are still left to be made.
  bool is_blocked() const { return queue_.is_busy(); }

  // Waits until no call is left. No stream may be blocked on a wait.
  void drain() { queue_.wait_until_idle(); }

 private:
  void run(const std::function<void()>& call);

  std::thread::id sole_thread_ = std::this_thread::get_id();

  std::mutex mutex_;  // Guards the next two.
  std::exception_ptr failure_;
  bool is_awaited_ = false;

  base::WorkQueue queue_;  // Last, so that its thread ends before the other members do.
};

template <class Result>
bool is_ready(const std::shared_future<Result>& future) {
  return future.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
}

}  // namespace weft::gpu
