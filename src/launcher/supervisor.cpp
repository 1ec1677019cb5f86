#include "launcher/supervisor.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <limits>
#include <map>
#include <utility>

#include "base/cpu.hpp"
#include "launcher/console.hpp"
#include "launcher/guardian.hpp"
#include "launcher/pmix_server.hpp"
#include "launcher/rank_setup.hpp"
#include "launcher/referee.hpp"
#include "launcher/seating.hpp"
#include "launcher/words.hpp"

namespace weft::launcher {
namespace {

// PMIx counts a node's ranks in 16 bits.
constexpr int most_local_ranks = 65'535;

// How long processes such as a wrapper's `tee` get to finish by themselves, and then after SIGTERM.
constexpr base::Nanoseconds linger_time = base::second;
constexpr base::Nanoseconds grace_time = 2 * base::second;

constexpr base::Nanoseconds never = std::numeric_limits<base::Nanoseconds>::max();

constexpr int no_signal = 0;

// What to start, worked out and checked before anything is started.
struct Plan {
  const Options& options;
  const Placement& placement;
  const topo::Machine& machine;
  std::vector<Command> programs;
  Seating seating;
};

// mpirun holds two streams for each rank. The ranks inherit the limit, and they too need
// descriptors for each peer.
void raise_descriptor_limit(int ranks) {
  const rlim_t needed = 2 * static_cast<rlim_t>(ranks) + 32;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_max < needed) {
    refuse("{} ranks need {} open files, but the hard limit is {}; raise `ulimit -Hn`", ranks,
           needed, limit.rlim_max);
  }
  limit.rlim_cur = std::clamp(4 * needed, limit.rlim_cur, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

// The ranks stay in mpirun's process group, and rank 0 inherits its input. So a terminal, Ctrl-C
// and Ctrl-Z work as they do for any program, and mpirun never reads input that nobody wants.
class Supervisor : base::Immovable {
 public:
  Supervisor(const Plan& plan, const Guardian& guardian)
      : plan_{plan},
        guardian_{guardian},
        signals_{base::Descriptor::checked(
            signalfd(-1, &guardian.signals, SFD_CLOEXEC | SFD_NONBLOCK), "watch signals")},
        no_input_{
            base::Descriptor::checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null")},
        server_{plan.placement, plan.machine},
        console_{plan.options.tag_output},
        referee_{plan.placement.size()} {
    if (plan.options.timeout_seconds > 0) {
      time_limit_ = base::now() + plan.options.timeout_seconds * base::second;
    }
  }

  ~Supervisor() { kill_everything(); }

  int run() {
    for (int rank = 0; rank < plan_.placement.size() && !exit_code_; ++rank) {
      start(rank);
      attend(0);
    }
    while (has_descendants_ && stage_ != Stage::ended) {
      if (running_.empty()) {
        server_.stop();
        enter(Stage::lingering, linger_time);
      }
      attend(milliseconds_to_wait());
    }
    kill_everything();
    console_.stop_reading();
    while (!console_.empty() && base::now() < output_limit_) {
      attend(milliseconds_to_wait());
    }
    return exit_code_.value_or(console_.lost_output() ? exit_failure : 0);
  }

 private:
  // A job only moves forward through these.
  enum class Stage { running, lingering, terminating, ended };

  void start(int rank) {
    try {
      Command command = plan_.programs[plan_.placement.ranks[rank].program];
      plan_.seating.apply(rank, command);
      set_rank_variables(command.environment, plan_.placement, rank);
      server_.introduce(rank, command.environment);
      if (plan_.options.report_bindings) {
        console_.say(plan_.seating.describe(rank, rank));
      }
      const Console::Outlets outlets = console_.add_rank();
      const int input = rank == 0 ? STDIN_FILENO : no_input_.number();
      const Streams streams{input, outlets.output.number(), outlets.error.number()};
      running_[spawn(command, streams, guardian_.original_mask)] = rank;
    } catch (const base::Error& error) {
      conclude(exit_code_of(error), error.what());
      terminate(SIGTERM);
    }
  }

  void attend(int most_milliseconds) {
    console_.pump(std::array{signals_.number(), server_.descriptor()}, most_milliseconds);
    take_signals();
    reap();
    take_events();
    check_clock();
  }

  void take_signals() {
    for (signalfd_siginfo info{}; read(signals_.number(), &info, sizeof info) > 0;) {
      const auto signal = static_cast<int>(info.ssi_signo);
      if (signal == SIGUSR1 || signal == SIGUSR2) {
        // A signal to the whole process group arrives twice: directly, and through the guardian.
        if (std::cmp_equal(info.ssi_pid, guardian_.pid)) {
          signal_ranks(signal);
        }
      } else if (signal != SIGCHLD) {
        conclude(exit_by_signal + signal, "ending the job on " + describe_signal(signal));
        terminate(is_from_keyboard(signal, info.ssi_code) ? no_signal : signal);
        stop_waiting_for_reader();
      }
    }
    if (getppid() != guardian_.pid) {
      conclude(exit_failure, "ending the job, because mpirun was killed");
      kill_everything();
      stop_waiting_for_reader();
    }
  }

  void signal_ranks(int signal) const {
    for (const auto& [pid, rank] : running_) {
      kill(pid, signal);
    }
  }

  void reap() {
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
      if (const auto ended = running_.extract(pid)) {
        // What came before this death may explain it: Ctrl-C, MPI_Abort or MPI_Finalize.
        take_signals();
        take_events();
        act_on(referee_.judge_exit(ended.mapped(), status));
      }
    }
    has_descendants_ = pid == 0;
  }

  void take_events() {
    for (const RankEvent& event : server_.take_events()) {
      act_on(referee_.judge_event(event));
    }
  }

  void act_on(const std::optional<Failure>& failure) {
    if (!failure || exit_code_) {
      return;
    }
    if (failure->exit_code == exit_by_signal + SIGPIPE && console_.reader_has_left()) {
      exit_code_ = failure->exit_code;  // As quietly as any program before `| head`.
    }
    console_.show_last_words_of(failure->rank);
    conclude(failure->exit_code,
             base::format("rank {} on {} {}", failure->rank, this_host_name(), failure->cause));
    if (failure->others_may_finish) {
      enter(Stage::lingering, linger_time);
    } else {
      terminate(SIGTERM);
    }
  }

  // Only the first reason to end counts. The rest are its consequences.
  void conclude(int exit_code, std::string_view why) {
    if (!exit_code_) {
      exit_code_ = exit_code;
      console_.say(why);
    }
  }

  void terminate(int signal) {
    if (stage_ < Stage::terminating) {
      signal_descendants(signal);
      enter(Stage::terminating, grace_time);
    }
  }

  void kill_everything() {
    if (std::exchange(stage_, Stage::ended) != Stage::ended && !kill_and_reap_descendants()) {
      console_.say("some of the job's processes survive SIGKILL, and are left behind");
    }
    running_.clear();
    stage_limit_ = never;
  }

  void enter(Stage stage, base::Nanoseconds duration) {
    if (stage > stage_) {
      stage_ = stage;
      stage_limit_ = base::now() + duration;
    }
  }

  void stop_waiting_for_reader() {
    output_limit_ = std::min(output_limit_, base::now() + grace_time);
  }

  void check_clock() {
    const base::Nanoseconds now = base::now();
    act_on(referee_.judge_wait(now));
    if (now >= time_limit_) {
      time_limit_ = never;
      conclude(exit_timed_out, base::format("ending the job at its time limit of {} s",
                                            plan_.options.timeout_seconds));
      terminate(SIGTERM);
      stop_waiting_for_reader();
    }
    if (now < stage_limit_) {
      return;
    }
    if (stage_ == Stage::lingering) {
      terminate(SIGTERM);
    } else {
      kill_everything();
    }
  }

  int milliseconds_to_wait() const {
    const base::Nanoseconds next =
        std::min({time_limit_, stage_limit_, referee_.next_deadline().value_or(never),
                  stage_ == Stage::ended ? output_limit_ : never});
    const base::Nanoseconds wait = (next - base::now()) / base::millisecond + 1;
    return static_cast<int>(std::clamp<base::Nanoseconds>(wait, 0, INT_MAX));
  }

  const Plan& plan_;
  const Guardian& guardian_;
  base::Descriptor signals_;
  base::Descriptor no_input_;
  PmixServer server_;
  Console console_;
  Referee referee_;

  std::map<pid_t, int> running_;  // The ranks, by process.
  bool has_descendants_ = false;
  std::optional<int> exit_code_;
  Stage stage_ = Stage::running;
  base::Nanoseconds stage_limit_ = never;
  base::Nanoseconds time_limit_ = never;
  base::Nanoseconds output_limit_ = never;
};

}  // namespace

int run_here(const Options& options, const Placement& placement, const topo::Machine& machine,
             const Environment& environment) {
  if (placement.size() > most_local_ranks) {
    refuse("one host can run {} ranks at most, not {}", most_local_ranks, placement.size());
  }
  raise_descriptor_limit(placement.size());
  std::vector<Command> programs = commands_of(options, environment);
  for (Command& program : programs) {
    locate(program);
  }
  const Plan plan{options, placement, machine, programs,
                  Seating{machine, options.policy, programs, placement, 0}};

  return run_guarded([&](const Guardian& guardian) { return Supervisor{plan, guardian}.run(); });
}

}  // namespace weft::launcher
