#include "base/os/thread.hpp"

#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <utility>

#include "base/immovable.hpp"

namespace weft::base {
namespace {

// A new thread inherits its creator's mask, so it never runs with a signal unblocked.
class SignalsBlocked : Immovable {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }

  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace

// A thread's first allocation maps an arena. The caller may go on to load UCX, which rewrites the
// code of mmap, and a thread that enters mmap just then crashes. So the caller waits for it.
std::thread start_thread_without_signals(const char* name, std::function<void()> body) {
  const SignalsBlocked blocked;
  std::promise<void> allocation;
  const std::future<void> has_allocated = allocation.get_future();
  std::thread thread{[allocation = std::move(allocation), body = std::move(body)]() mutable {
    void* volatile block = std::malloc(1);
    std::free(block);
    allocation.set_value();
    body();
  }};
  pthread_setname_np(thread.native_handle(), name);
  has_allocated.wait();
  return thread;
}

}  // namespace weft::base
