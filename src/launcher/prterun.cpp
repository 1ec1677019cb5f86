#include "launcher/prterun.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/descriptor.hpp"
#include "launcher/channel.hpp"
#include "launcher/words.hpp"

namespace weft::launcher {
namespace {

constexpr std::string_view report_of_lost_host = "PRTE has lost communication with a remote daemon";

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

  // Only what is there now, since a daemon that is cut off may hold the pipe open for long.
  void pass_on() {
    int waiting = 0;
    if (ioctl(pipe_, FIONREAD, &waiting) != 0 || waiting == 0) {
      return;
    }
    std::string text(waiting, '\0');
    text.resize(std::max<ssize_t>(read(pipe_, text.data(), text.size()), 0));
    std::fwrite(text.data(), 1, text.size(), stderr);

    // The report may come in two parts.
    recent_ += text;
    saw_lost_host_ = saw_lost_host_ || recent_.find(report_of_lost_host) != std::string::npos;
    recent_.erase(0, recent_.size() - std::min(recent_.size(), report_of_lost_host.size()));
  }

 private:
  int pipe_;
  std::string recent_;
  bool saw_lost_host_ = false;
};

void pass_signals_on(const base::Descriptor& signals, pid_t child) {
  for (signalfd_siginfo info{}; read(signals.number(), &info, sizeof info) > 0;) {
    // A terminal's keys reach the child too, which takes a second signal for an order to hurry.
    const bool from_keys = info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP;
    if (info.ssi_signo != SIGCHLD && !from_keys) {
      kill(child, static_cast<int>(info.ssi_signo));
    }
  }
}

}  // namespace

int run_prterun(Command command) {
  shorten_patience(command.environment);
  sigset_t taken{};
  sigset_t earlier{};
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    sigaddset(&taken, signal);
  }
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, there would be no status to wait for.
  sigprocmask(SIG_BLOCK, &taken, &earlier);
  const auto signals =
      base::Descriptor::checked(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK), "watch signals");
  const Channel errors = make_pipe();
  const pid_t child =
      spawn(command, {STDIN_FILENO, STDOUT_FILENO, errors.writer.number()}, earlier);

  ErrorRelay relay{errors.reader};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    std::array<pollfd, 2> watched{{{signals.number(), POLLIN}, {errors.reader.number(), POLLIN}}};
    poll(watched.data(), watched.size(), -1);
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
