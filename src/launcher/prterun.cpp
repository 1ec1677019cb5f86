#include "launcher/prterun.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>

#include "base/cpu.hpp"
#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "launcher/channel.hpp"
#include "launcher/guardian.hpp"
#include "launcher/words.hpp"

namespace weft::launcher {
namespace {

constexpr std::string_view report_of_lost_host = "PRTE has lost communication with a remote daemon";

// A rank that has lost another gives prterun 15 s to end the job, and then aborts it. If prterun
// has bytes in flight to the lost host, it hears neither until TCP gives up a quarter hour later.
constexpr base::Nanoseconds time_to_end_a_broken_job = 25 * base::second;
constexpr int milliseconds_between_looks = 100;

// Whether the text has "weft: rank 1 lost rank ", as runtime/transports.cpp prints it.
bool reports_lost_rank(std::string_view text) {
  constexpr std::string_view opening = "weft: rank ";
  for (std::size_t at = text.find(opening); at != text.npos; at = text.find(opening)) {
    text.remove_prefix(at + opening.size());
    text.remove_prefix(std::min(text.find_first_not_of("0123456789"), text.size()));
    if (text.starts_with(" lost rank ")) {
      return true;
    }
  }
  return false;
}

// It gives up on a silent host after 20 s, and not eight minutes. The library counts on that.
void shorten_patience(Environment& environment) {
  environment.try_emplace("PRTE_MCA_oob_tcp_keepalive_time", "10");
  environment.try_emplace("PRTE_MCA_oob_tcp_keepalive_intvl", "1");
  environment.try_emplace("PRTE_MCA_oob_tcp_keepalive_probes", "10");
}

class ErrorRelay {
 public:
  explicit ErrorRelay(const base::Descriptor& pipe) : pipe_{pipe.number()} {}

  bool saw_lost_host() const { return saw_lost_host_; }

  // When prterun must have ended, once a rank or a host has been lost.
  std::optional<base::Nanoseconds> deadline() const { return deadline_; }

  // Only what is there now, since a daemon that is cut off may hold the pipe open for long.
  void pass_on() {
    int waiting = 0;
    if (ioctl(pipe_, FIONREAD, &waiting) != 0 || waiting == 0) {
      return;
    }
    std::string text(waiting, '\0');
    text.resize(std::max<ssize_t>(read(pipe_, text.data(), text.size()), 0));
    std::fwrite(text.data(), 1, text.size(), stderr);

    // A report may come in two parts. That of a host is the longer.
    recent_ += text;
    saw_lost_host_ = saw_lost_host_ || recent_.find(report_of_lost_host) != std::string::npos;
    if (!deadline_ && (saw_lost_host_ || reports_lost_rank(recent_))) {
      deadline_ = base::now() + time_to_end_a_broken_job;
    }
    recent_.erase(0, recent_.size() - std::min(recent_.size(), report_of_lost_host.size()));
  }

 private:
  int pipe_;
  std::string recent_;
  bool saw_lost_host_ = false;
  std::optional<base::Nanoseconds> deadline_;
};

void pass_signals_on(const base::Descriptor& signals, pid_t child) {
  for (signalfd_siginfo info{}; read(signals.number(), &info, sizeof info) > 0;) {
    const auto signal = static_cast<int>(info.ssi_signo);
    // A terminal's keys reach the child too, which takes a second signal for an order to hurry.
    if (signal != SIGCHLD && !is_from_keyboard(signal, info.ssi_code)) {
      kill(child, signal);
    }
  }
}

}  // namespace

int run_prterun(Command command) {
  shorten_patience(command.environment);
  sigset_t earlier{};
  sigprocmask(SIG_SETMASK, nullptr, &earlier);
  const sigset_t taken = block_relayed_signals();
  const auto signals =
      base::Descriptor::checked(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK), "watch signals");
  const Channel errors = make_pipe();
  const pid_t child =
      spawn(command, {STDIN_FILENO, STDOUT_FILENO, errors.writer.number()}, earlier);

  ErrorRelay relay{errors.reader};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (relay.deadline() && base::now() >= *relay.deadline()) {
      base::notice("killing prterun, which has not ended the job after a rank was lost");
      kill(child, SIGKILL);
      waitpid(child, &status, 0);
      return exit_failure;
    }
    std::array<pollfd, 2> watched{{{signals.number(), POLLIN}, {errors.reader.number(), POLLIN}}};
    poll(watched.data(), watched.size(), relay.deadline() ? milliseconds_between_looks : -1);
    relay.pass_on();
    pass_signals_on(signals, child);
  }
  relay.pass_on();

  if (WIFSIGNALED(status)) {
    return exit_by_signal + WTERMSIG(status);
  }
  return WEXITSTATUS(status) == 0 && relay.saw_lost_host() ? exit_failure : WEXITSTATUS(status);
}

}  // namespace weft::launcher
