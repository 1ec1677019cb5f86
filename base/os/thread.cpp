#include "base/os/thread.hpp"

#include <pthread.h>

#include <csignal>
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

std::thread start_thread_without_signals(const char* name, std::function<void()> body) {
  const SignalsBlocked blocked;
  std::thread thread{std::move(body)};
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

}  // namespace weft::base
