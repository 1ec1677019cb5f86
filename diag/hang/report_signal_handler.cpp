#include "diag/hang/report_signal_handler.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "base/os/report_signal.hpp"

namespace weft::hang {
namespace {

// A handler has no argument through which to reach an object.
std::atomic<pid_t> listening_thread{0};
std::atomic<pid_t> thread_to_sample{0};
std::atomic<bool> has_sample{false};
Stack sample;

void on_report_signal(int signal) {
  const int earlier_errno = errno;
  if (pid_t self = gettid(); thread_to_sample.compare_exchange_strong(self, 0)) {
    sample = Stack::of_interrupted_thread();
    has_sample = true;
  } else if (const pid_t listener = listening_thread; listener != 0) {
    tgkill(getpid(), listener, signal);
  }
  errno = earlier_errno;
}

using Handler = void (*)(int);

Handler present_handler() {
  struct sigaction action {};
  sigaction(base::report_signal, nullptr, &action);
  return action.sa_handler;
}

void replace_handler(Handler expected, Handler handler) {
  if (present_handler() == expected) {
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigaction(base::report_signal, &action, nullptr);
  }
}

base::Descriptor open_signal_descriptor() {
  sigset_t signals{};
  sigaddset(&signals, base::report_signal);
  return base::Descriptor::checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
                                   "watch for the signal that asks for a report");
}

}  // namespace

ReportSignalHandler::ReportSignalHandler()
    : signals_{open_signal_descriptor()}, program_thread_{gettid()} {
  replace_handler(SIG_DFL, on_report_signal);
}

ReportSignalHandler::~ReportSignalHandler() {
  listening_thread = 0;
  replace_handler(on_report_signal, SIG_DFL);
}

void ReportSignalHandler::listen() {
  listening_thread = gettid();
}

bool ReportSignalHandler::take_signal() {
  signalfd_siginfo details{};
  return read(signals_.number(), &details, sizeof details) > 0;
}

Stack ReportSignalHandler::interrupt_program(base::Nanoseconds timeout) const {
  constexpr useconds_t pause = 1000;
  if (present_handler() != on_report_signal) {
    return {};
  }
  Stack::of_this_thread();
  has_sample = false;
  thread_to_sample = program_thread_;
  tgkill(getpid(), program_thread_, base::report_signal);
  for (const base::Nanoseconds limit = base::now() + timeout; base::now() < limit;) {
    if (has_sample) {
      return sample;
    }
    usleep(pause);
  }
  // The request stands, or a signal that is taken late would ask for another report.
  return {};
}

}  // namespace weft::hang
