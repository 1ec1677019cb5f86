// Makes CUDA calls for the holder of the engine's lock, when they could block it for good.
//
// A program's cudaFree, or its first launch of a kernel, waits for a parked stream and meanwhile
// blocks the calls of every other thread. If one of those held the lock, progress could never
// release that stream. So a thread of the courier's makes them, and is not waited for long.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <type_traits>
#include <utility>

#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "gpu/pending_stream_wait.hpp"

namespace weft::gpu {

// Use it under the engine's lock. Calls are made in the order in which they are given.
class DriverThread : base::Immovable {
 public:
  // All progress stops for this long when CUDA begins to block. A shorter wait would take a slow
  // call or a busy machine for that.
  static constexpr base::Nanoseconds block_timeout = 250 * base::millisecond;

  DriverThread() = default;
  ~DriverThread();

  // Until then the program has one thread, which nothing can block, and which makes its own calls.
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

  // Whether CUDA has blocked a call, and some are still left to be made.
  bool is_blocked() const { return is_blocked_.load(std::memory_order_acquire); }

  // Waits until none is left. Nothing may be parked.
  void drain();

 private:
  void queue_and_wait(std::function<void()> call);
  void run();

  std::thread::id sole_thread_ = std::this_thread::get_id();
  std::atomic<bool> is_blocked_{false};
  std::thread thread_;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::deque<std::function<void()>> calls_;  // The first stays while it is being made.
  std::exception_ptr failure_;
  bool is_awaited_ = false;
  bool is_ending_ = false;
};

template <class Result>
bool is_ready(const std::shared_future<Result>& future) {
  return future.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
}

}  // namespace weft::gpu
