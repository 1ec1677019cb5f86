// Streams, the thread that does their work late, and the rules of graph capture.
//
// Everything here, the work included, runs under the driver's lock. A call releases the lock only
// while it is stuck behind a stream that is blocked on a wait.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "base/immovable.hpp"
#include "fake_cuda/context.hpp"
#include "fake_cuda/graphs.hpp"

namespace weft::fake_cuda {

using Clock = std::chrono::steady_clock;

struct QueuedWork : Work {
  Clock::time_point due;
  std::uint64_t number;  // Counts the work of all streams.
};

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  CUgraph handle;
  Graph* graph;
  std::uint64_t id;
  bool invalidated = false;
};

// How a stream is ordered with its context's legacy default stream.
enum class Order { is_legacy, blocking, non_blocking };

struct Stream {
  Context* context;
  Order order;
  std::deque<QueuedWork> queue;
  std::size_t waits = 0;  // Those in the queue.
  std::optional<Capture> capture;
  Context* green = nullptr;  // The green context that it was made for, if any.
};

// The work that a context had been given when the event was recorded.
struct Event {
  const Context* context;
  std::uint64_t end_number = 0;
};

// A handle that has never been given out, so that the use of a destroyed object is always noticed.
template <class Handle>
Handle new_handle() {
  static std::uintptr_t last = 0x1000;
  return reinterpret_cast<Handle>(++last);
}

class Streams : base::Immovable {
 public:
  // The thread runs until the process ends, so the object must never be destroyed.
  Streams(std::mutex& driver_mutex, bool share_one_queue);

  CUstream create(Context& context, Order order);
  Stream& at(CUstream handle);
  void destroy(CUstream handle);
  void destroy_all_of(const Context& context);

  // Work is due some microseconds from now, at random. On the legacy stream it is due only after
  // so long that whoever fails to wait for it sees stale bytes.
  void enqueue(Stream& stream, Work work);
  void enqueue(Stream& stream, std::function<void()> run) { enqueue(stream, Work{std::move(run)}); }

  // A caller that would have to wait does the work itself.
  void synchronize(Stream& stream);
  void synchronize(const Context& context);
  void synchronize_device(CUdevice device);
  bool is_idle(Stream& stream);

  // Recording invalidates the context's captures. A query does the work that can be done, so that
  // its answer does not depend on how busy the machine is.
  void record(Event& event);
  bool has_happened(const Event& event);

  // What freeing memory and loading a kernel do: they block until no stream has a wait left, and
  // until then no other thread can queue, query, allocate, pin or export anything.
  void wait_for_blocked_streams();
  void wait_while_synchronizing();

  void pause(bool paused);

  // Refuses a call that the captures under way forbid in this thread's mode, and invalidates them.
  void check_unsafe_call();

  // Whether using this stream would make it depend on a capture.
  bool joins_capture(const Stream& stream) const;

  static CUstreamCaptureMode& thread_capture_mode();

 private:
  template <class Condition>
  void refuse_for_captures(Condition conflicts, CUresult result);

  bool is_behind_a_wait(const Stream& stream) const;
  bool run_first(Stream& stream);
  void advance(Stream& stream);
  void finish(Stream& stream);
  void sleep_briefly();
  void check_wait(Stream& stream);
  void finish_predecessors(const Stream& stream);
  Stream* next_due();
  [[noreturn]] void serve();

  std::mutex& driver_mutex_;
  bool share_one_queue_;
  std::map<CUstream, Stream> streams_;
  std::uint64_t next_number_ = 0;
  std::condition_variable wake_;
  std::uint32_t random_ = 1;
  int synchronizing_threads_ = 0;
  bool paused_ = false;
};

}  // namespace weft::fake_cuda
