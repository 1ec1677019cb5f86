#include "gpu/sync_memops.hpp"

#include <thread>

#include "base/cpu.hpp"
#include "gpu/allocation.hpp"
#include "gpu/context.hpp"
#include "gpu/cuda/driver.hpp"
#include "gpu/driver_thread.hpp"
#include "gpu/pending_stream_wait.hpp"

namespace weft::gpu {
namespace {

// Beside a parked stream the default stream may never drain, so the wait for it is bounded.
constexpr base::Nanoseconds default_stream_timeout = DriverThread::block_timeout / 2;

// The calling thread's context, unless that is `context`. A cudaMemset obeys the flag of the
// current context alone, whoever owns the memory.
cu::Context other_current_context(const Context& context) {
  cu::Context current = nullptr;
  context.driver().context_get_current.attempt(&current);
  return current == context.handle() ? nullptr : current;
}

// Returns whether it was missing. A driver older than CUDA 12.1 cannot set it, so there it always
// is.
bool set_flag_of_current_context(const Driver& driver) {
  unsigned flags = 0;
  if (driver.context_get_flags.attempt(&flags) != cu::Result::success ||
      (flags & cu::context_sync_memops) != 0) {
    return false;
  }
  driver.context_set_flags.attempt(flags | cu::context_sync_memops);
  return true;
}

void poll_default_stream(const Driver& driver) {
  const base::Nanoseconds deadline = base::now() + default_stream_timeout;
  while (can_wait_for_default_stream(driver) &&
         driver.stream_query.attempt(nullptr) == cu::Result::not_ready && base::now() < deadline) {
    std::this_thread::yield();
  }
}

}  // namespace

void SyncMemops::order_before(base::Bytes buffer) {
  const Allocation allocation = allocation_at(context_.driver(), buffer.data());
  const bool flag_covers_buffer =
      (allocation.has_ipc_handle || allocation.managed) && allocation.contains(buffer);
  if (!flag_covers_buffer) {
    relies_on_context_flag_ = true;
  } else if (!allocation.has_synchronous_copies) {
    context_.driver_thread().post([this, address = buffer.data()] {
      const ContextGuard context_guard{context_};
      const unsigned on = 1;
      context_.driver().pointer_set_attribute.attempt(&on, cu::PointerAttribute::sync_memops,
                                                      address);
    });
  } else if (other_current_context(context_) == nullptr) {
    return;
  }
  set_context_flags();
}

void SyncMemops::order_before_reused_buffers() {
  relies_on_context_flag_ = relies_on_context_flag_ && context_.alive();
  if (relies_on_context_flag_) {
    set_context_flags();
  }
}

void SyncMemops::set_context_flags() const {
  const Driver& driver = context_.driver();
  if (PendingStreamWait::exists()) {
    // Even cuCtxGetFlags blocks while another thread is in cudaFree.
    context_.driver_thread().post([this, &driver] {
      const ContextGuard context_guard{context_};
      if (set_flag_of_current_context(driver)) {
        poll_default_stream(driver);
      }
    });
    return;
  }

  // A green context shares its flag with the primary one, but has a default stream of its own.
  const bool other_was_missing =
      other_current_context(context_) != nullptr && set_flag_of_current_context(driver);
  if (other_was_missing && can_wait_for_default_stream(driver)) {
    driver.stream_synchronize(nullptr);
  }
  const ContextGuard context_guard{context_};
  if (set_flag_of_current_context(driver) || other_was_missing) {
    context_.wait_for_default_stream();
  }
}

}  // namespace weft::gpu
