#include "fake_cuda/streams.hpp"

#include <algorithm>
#include <utility>

namespace weft::fake_cuda {
namespace {

constexpr std::chrono::milliseconds legacy_delay{500};
constexpr std::uint32_t least_delay_microseconds = 10;
constexpr std::uint32_t delay_spread_microseconds = 64;
constexpr std::chrono::microseconds blocked_poll_interval{100};

// Behind a wait, a call blocks once its stream holds this much.
constexpr std::size_t deepest_queue = 1024;

bool can_advance(const Stream& stream) {
  return !stream.queue.empty() && stream.context->fault == CUDA_SUCCESS;
}

// The legacy stream and the blocking streams of its context wait for each other.
bool are_ordered(const Stream& one, const Stream& other) {
  return one.context == other.context && one.order != other.order &&
         one.order != Order::non_blocking && other.order != Order::non_blocking;
}

}  // namespace

Streams::Streams(std::mutex& driver_mutex, bool share_one_queue)
    : driver_mutex_{driver_mutex}, share_one_queue_{share_one_queue} {
  std::thread{[this] { serve(); }}.detach();
}

CUstream Streams::create(Context& context, Order order) {
  return streams_.emplace(new_handle<CUstream>(), Stream{&context, order}).first->first;
}

Stream& Streams::at(CUstream handle) {
  const auto found = streams_.find(handle);
  abort_unless(found != streams_.end(), "a stream was used after it, or its context, had ended");
  return found->second;
}

void Streams::destroy(CUstream handle) {
  finish(at(handle));
  streams_.erase(handle);
}

void Streams::destroy_all_of(const Context& context) {
  std::erase_if(streams_, [&](const auto& entry) { return entry.second.context == &context; });
}

void Streams::enqueue(Stream& stream, Work work) {
  if (stream.capture) {
    require(!stream.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    stream.capture->graph->nodes.push_back(std::move(work));
    return;
  }
  wait_while_synchronizing();
  while (stream.waits != 0 && stream.queue.size() >= deepest_queue && can_advance(stream)) {
    advance(stream);
  }
  finish_predecessors(stream);
  random_ = random_ * 1664525U + 1013904223U;
  const std::chrono::microseconds delay{least_delay_microseconds +
                                        (random_ >> 16U) % delay_spread_microseconds};
  const bool is_legacy = stream.order == Order::is_legacy;
  stream.waits += work.is_released ? 1 : 0;
  stream.queue.push_back(
      {std::move(work), Clock::now() + (is_legacy ? legacy_delay : delay), next_number_++});
  if (stream.queue.size() == 1) {
    wake_.notify_one();
  }
}

void Streams::synchronize(Stream& stream) {
  check_wait(stream);
  finish(stream);
}

void Streams::synchronize(const Context& context) {
  refuse_for_captures([&](const Stream& captured) { return captured.context == &context; },
                      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  synchronize_device(context.device);
}

void Streams::synchronize_device(CUdevice device) {
  for (auto& [handle, stream] : streams_) {
    if (stream.context->device == device) {
      finish(stream);
    }
  }
}

bool Streams::is_idle(Stream& stream) {
  check_wait(stream);
  const bool idle = stream.queue.empty();
  if (stream.order == Order::is_legacy && !paused_) {
    // Someone who polls is waiting properly, and need not sit out the long delay.
    finish(stream);
  }
  return idle;
}

void Streams::record(Event& event) {
  wait_while_synchronizing();
  refuse_for_captures([&](const Stream& captured) { return captured.context == event.context; },
                      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  event.end_number = next_number_;
}

bool Streams::has_happened(const Event& event) {
  bool happened = true;
  for (auto& [handle, stream] : streams_) {
    while (stream.context == event.context && can_advance(stream) &&
           stream.queue.front().number < event.end_number) {
      if (paused_ || !run_first(stream)) {
        happened = false;
        break;
      }
    }
  }
  return happened;
}

void Streams::wait_for_blocked_streams() {
  ++synchronizing_threads_;
  for (auto& [handle, stream] : streams_) {
    if (stream.waits != 0) {
      finish(stream);
    }
  }
  --synchronizing_threads_;
}

void Streams::wait_while_synchronizing() {
  while (synchronizing_threads_ != 0) {
    sleep_briefly();
  }
}

void Streams::pause(bool paused) {
  paused_ = paused;
  wake_.notify_one();
}

void Streams::check_unsafe_call() {
  const CUstreamCaptureMode mode = thread_capture_mode();
  const auto forbids = [&](const Stream& captured) {
    if (captured.capture->thread == std::this_thread::get_id()) {
      return captured.capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    }
    return mode == CU_STREAM_CAPTURE_MODE_GLOBAL && captured.capture->mode == mode;
  };
  if (mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
    refuse_for_captures(forbids, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

bool Streams::joins_capture(const Stream& stream) const {
  return std::any_of(streams_.begin(), streams_.end(), [&](const auto& entry) {
    return entry.second.capture && are_ordered(stream, entry.second);
  });
}

CUstreamCaptureMode& Streams::thread_capture_mode() {
  thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return mode;
}

template <class Condition>
void Streams::refuse_for_captures(Condition conflicts, CUresult result) {
  bool allowed = true;
  for (auto& [handle, stream] : streams_) {
    if (stream.capture && conflicts(stream)) {
      stream.capture->invalidated = true;
      allowed = false;
    }
  }
  require(allowed, result);
}

bool Streams::is_behind_a_wait(const Stream& stream) const {
  const auto is_earlier_wait = [&](const QueuedWork& work) {
    return work.is_released && work.number < stream.queue.front().number;
  };
  return share_one_queue_ && std::any_of(streams_.begin(), streams_.end(), [&](const auto& entry) {
           return entry.second.context == stream.context &&
                  std::ranges::any_of(entry.second.queue, is_earlier_wait);
         });
}

// False if the stream is blocked on a wait. It is then tried again a little later.
bool Streams::run_first(Stream& stream) {
  QueuedWork& first = stream.queue.front();
  if (is_behind_a_wait(stream) || (first.is_released && !first.is_released())) {
    first.due = Clock::now() + blocked_poll_interval;
    return false;
  }
  stream.waits -= first.is_released ? 1 : 0;
  const std::function<void()> run = std::move(first.run);
  stream.queue.pop_front();
  run();
  return true;
}

void Streams::advance(Stream& stream) {
  if (!run_first(stream)) {
    sleep_briefly();
  }
}

void Streams::finish(Stream& stream) {
  while (can_advance(stream)) {
    advance(stream);
  }
}

void Streams::sleep_briefly() {
  driver_mutex_.unlock();
  std::this_thread::sleep_for(blocked_poll_interval);
  driver_mutex_.lock();
}

void Streams::check_wait(Stream& stream) {
  refuse_for_captures([&](const Stream& captured) { return &captured == &stream; },
                      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  finish_predecessors(stream);
  check_unsafe_call();
}

void Streams::finish_predecessors(const Stream& stream) {
  refuse_for_captures([&](const Stream& captured) { return are_ordered(stream, captured); },
                      CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  for (auto& [handle, other] : streams_) {
    if (are_ordered(stream, other)) {
      finish(other);
    }
  }
}

Stream* Streams::next_due() {
  Stream* next = nullptr;
  for (auto& [handle, stream] : streams_) {
    if (can_advance(stream) &&
        (next == nullptr || stream.queue.front().due < next->queue.front().due)) {
      next = &stream;
    }
  }
  return next;
}

void Streams::serve() {
  std::unique_lock lock{driver_mutex_};
  while (true) {
    Stream* next = paused_ ? nullptr : next_due();
    if (next == nullptr) {
      wake_.wait(lock);
    } else if (const Clock::time_point due = next->queue.front().due; Clock::now() < due) {
      wake_.wait_until(lock, due);
    } else {
      run_first(*next);
    }
  }
}

}  // namespace weft::fake_cuda
