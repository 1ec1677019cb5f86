#include "boot/dpm/job_monitor.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <utility>

#include "base/os/thread.hpp"
#include "boot/dpm/tcp.hpp"

namespace weft::boot {
namespace {

// A launcher that has both jobs can say which rank failed and how, so it gets to speak first.
constexpr std::chrono::seconds launcher_abort_timeout{1};

}  // namespace

JobMonitor::JobMonitor(base::MessageSocket connection, std::function<void()> on_failure)
    : connection_{std::move(connection)} {
  time_out_by_keepalive(connection_.socket());
  watcher_ = base::start_thread_without_signals(
      "weft-tie",
      [this, ending = ending_.get_future().share(), on_failure = std::move(on_failure)] {
        if (!received_clean_close() &&
            ending.wait_for(launcher_abort_timeout) == std::future_status::timeout) {
          on_failure();
        }
      });
}

JobMonitor::~JobMonitor() {
  ending_.set_value();
  shutdown(connection_.socket(), SHUT_RDWR);
  watcher_.join();
}

void JobMonitor::close_cleanly() const {
  const char close_byte = 0;
  send(connection_.socket(), &close_byte, sizeof close_byte, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool JobMonitor::received_clean_close() const {
  for (;;) {
    connection_.sleep(-1);
    char close_byte = 0;
    const ssize_t received =
        recv(connection_.socket(), &close_byte, sizeof close_byte, MSG_DONTWAIT);
    if (received >= 0 || errno != EAGAIN) {
      return received > 0;
    }
  }
}

}  // namespace weft::boot
