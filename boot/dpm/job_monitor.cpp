#include "boot/dpm/job_monitor.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <utility>

namespace weft::boot {
namespace {

// A launcher that has both jobs can say which rank failed and how, so it may report first.
constexpr int launcher_abort_milliseconds = 1000;

}  // namespace

JobMonitor::JobMonitor(base::MessageSocket connection, std::function<void()> on_failure)
    : connection_{std::move(connection)} {
  // The connection stays idle from now on, so keepalive alone notices a silent host, soon after
  // WEFT_NETWORK_TIMEOUT. A Unix socket refuses the option.
  const int none = 0;
  setsockopt(connection_.socket(), IPPROTO_TCP, TCP_USER_TIMEOUT, &none, sizeof none);
  // If `on_failure` throws, the process ends all the same.
  auto watch = [this, on_failure = std::move(on_failure)](const auto& thread) noexcept {
    if (wait_for_failure(thread) && thread.sleep(launcher_abort_milliseconds)) {
      on_failure();
    }
  };
  thread_.emplace("weft-monitor", std::move(watch));
}

JobMonitor::~JobMonitor() {
  thread_.reset();
  shutdown(connection_.socket(), SHUT_RDWR);
}

void JobMonitor::close_cleanly() const {
  const char close_byte = 0;
  send(connection_.socket(), &close_byte, sizeof close_byte, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool JobMonitor::wait_for_failure(const base::ServiceThread& thread) const {
  while (thread.wait_for(connection_.socket())) {
    char close_byte = 0;
    const ssize_t received =
        recv(connection_.socket(), &close_byte, sizeof close_byte, MSG_DONTWAIT);
    if (received >= 0 || errno != EAGAIN) {
      return received <= 0;
    }
  }
  return false;
}

}  // namespace weft::boot
