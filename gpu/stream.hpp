// One of our own non-blocking streams: work goes in at once, and its end is awaited.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/async/task.hpp"
#include "base/bytes.hpp"
#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "gpu/cuda/cuda_types.hpp"
#include "gpu/engine/command_ring.hpp"

namespace weft::gpu {

class Context;

// A word of pinned host memory that a stream writes when it gets there.
using Flag = std::atomic<std::uint32_t>;

// Whether a flag that only counts up, and wraps, has got to `value`.
inline bool has_reached(const Flag& flag, std::uint32_t value) {
  return static_cast<std::int32_t>(flag.load(std::memory_order_acquire) - value) >= 0;
}

// `count` rows of `bytes` each, a pitch apart.
struct Rows {
  std::byte* to;
  std::size_t to_pitch;
  const std::byte* from;
  std::size_t from_pitch;
  std::size_t bytes;
  std::size_t count;
};

// Every address given to a stream is device memory or host memory that we have pinned.
// The calls need no current context, and throw an Error that names the CUDA call.
class Stream : base::Immovable {
 public:
  Stream(Context& context, Flag& flag);
  ~Stream();

  Context& context() const { return context_; }

  // True if creating a stream failed for lack of GPU memory.
  bool is_default_stream() const { return handle_ == nullptr; }

  void copy(std::byte* to, const std::byte* from, std::size_t bytes);
  void copy(const Rows& rows);

  // Copies host bytes that are already in place to the device, by the quickest way for their size.
  void upload(std::byte* to, const std::byte* from, std::size_t bytes);

  // Launches the device engine's kernel, which reports for itself.
  void launch(unsigned blocks, const WorkerArguments& arguments);

  // The two copies of CommandQueue::begin_revocation(). Nothing waits for them.
  void revoke_launch(QueueKind queue, HostRing& ring);

  // Ends when the work queued so far is done, and visible to the host and to any later kernel.
  base::Task<> finish();

  // The same, and the stream itself sets `flag`, so that another process can watch it.
  base::Task<> finish_and_set(Flag& flag, std::uint32_t value);

  // A faulted stream never writes a flag, so whoever polls one calls this after each miss. It asks
  // the driver now and then.
  void throw_if_faulted();

  // Blocks until the stream is idle, for a destructor.
  void drain() const noexcept;

 private:
  // Posts `call` to the driver thread. It takes the Driver, and owns all else that it needs.
  template <class Call>
  void post_call(Call call);

  // Whether a copy with this result was refused, and has now been enqueued in parts.
  bool retry_split(cu::Result result, const Rows& rows) const;

  bool defer_as_words(std::byte* to, const std::byte* from, std::size_t bytes);
  void flush_words();
  void set(Flag& flag, std::uint32_t value);
  bool arrived(const Flag& flag, std::uint32_t value);
  void check_for_faults();

  Context& context_;
  cu::Stream handle_ = nullptr;
  Flag& flag_;
  std::uint32_t last_sequence_ = 0;
  std::vector<cu::WriteValue> words_;  // Held back, to share one call with the flag that follows.
  std::uint32_t idle_polls_ = 0;
  base::Nanoseconds last_fault_check_ = 0;
  cu::Result fault_ = cu::Result::success;
};

}  // namespace weft::gpu
