#include "base/os/thread.hpp"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <future>
#include <utility>

namespace weft::base {
namespace {

thread_local bool was_started_by_library = false;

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
    was_started_by_library = true;
    void* volatile block = std::malloc(1);
    std::free(block);
    allocation.set_value();
    body();
  }};
  pthread_setname_np(thread.native_handle(), name);
  has_allocated.wait();
  return thread;
}

bool is_library_thread() {
  return was_started_by_library;
}

ServiceThread::ServiceThread(const char* name, std::function<void(const ServiceThread&)> body)
    : stop_{Descriptor::checked(eventfd(0, EFD_CLOEXEC), "make an eventfd")} {
  thread_ = start_thread_without_signals(name, [this, body = std::move(body)] {
    constexpr int retry_milliseconds = 10;
    do {
      try {
        return body(*this);
      } catch (const std::exception&) {
        // Clients wait until the program has freed what is lacking.
      }
    } while (sleep(retry_milliseconds));
  });
}

ServiceThread::~ServiceThread() {
  eventfd_write(stop_.number(), 1);
  thread_.join();
}

bool ServiceThread::wait_for_any(std::vector<pollfd> watched) const {
  watched.push_back({stop_.number(), POLLIN});
  poll(watched.data(), watched.size(), -1);
  return watched.back().revents == 0;
}

bool ServiceThread::wait_for(int descriptor, int most_milliseconds) const {
  std::array<pollfd, 2> watched{{{descriptor, POLLIN}, {stop_.number(), POLLIN}}};
  TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), most_milliseconds));
  return watched.back().revents == 0;
}

}  // namespace weft::base
