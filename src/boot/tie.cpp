#include "boot/tie.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <utility>

#include "base/thread.hpp"
#include "boot/tcp.hpp"

namespace weft::boot {
namespace {

// A launcher that has both jobs can say which rank failed and how, so it gets to speak first.
constexpr std::chrono::seconds head_start_of_the_launcher{1};

}  // namespace

Tie::Tie(base::Conversation line, std::function<void()> on_break) : line_{std::move(line)} {
  time_out_by_keepalive(line_.socket());
  watcher_ = base::start_quiet_thread(
      "weft-tie", [this, ending = ending_.get_future().share(), on_break = std::move(on_break)] {
        if (!hears_the_word() &&
            ending.wait_for(head_start_of_the_launcher) == std::future_status::timeout) {
          on_break();
        }
      });
}

Tie::~Tie() {
  ending_.set_value();
  shutdown(line_.socket(), SHUT_RDWR);
  watcher_.join();
}

void Tie::loosen() const {
  const char word = 0;
  send(line_.socket(), &word, sizeof word, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool Tie::hears_the_word() const {
  for (;;) {
    line_.sleep(-1);
    char word = 0;
    const ssize_t received = recv(line_.socket(), &word, sizeof word, MSG_DONTWAIT);
    if (received >= 0 || errno != EAGAIN) {
      return received > 0;
    }
  }
}

}  // namespace weft::boot
