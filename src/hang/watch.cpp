#include "hang/watch.hpp"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <new>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/report_signal.hpp"
#include "base/thread.hpp"

namespace weft::hang {
namespace {

// As from timeout(1) and mpirun --timeout.
constexpr int exit_time_out = 124;

// The other nodes' ranks most likely began to wait at about the same time, and report too.
constexpr std::chrono::seconds time_for_other_nodes{3};

constexpr std::chrono::milliseconds time_for_memory{100};

double in_seconds(base::Nanoseconds time) {
  return static_cast<double>(time) / base::second;
}

// In a short job the owner may have ended already. Memory of its own then serves this rank as well.
base::Mapping attach_or_make(const Neighbourhood& around) {
  const std::size_t bytes = NodeStatus::bytes_for(around.ranks.size());
  const base::Descriptor file =
      around.status ? base::try_to_fetch_descriptor(around.status->descriptor) : base::Descriptor{};
  return file.is_open() ? base::Mapping::of_file(file.number(), 0, bytes)
                        : base::Mapping::anonymous(bytes);
}

}  // namespace

Watch::Watch(const base::Settings& settings, Lookout& lookout, Neighbourhood around,
             std::function<void(int)> end_job)
    : settings_{settings},
      lookout_{lookout},
      around_{std::move(around)},
      end_job_{std::move(end_job)},
      report_at_{settings.hang_report_at > base::seconds_since_1970() ? settings.hang_report_at
                                                                      : 0},
      thread_{base::start_quiet_thread(base::watch_thread_name, [this] { run(); })} {}

Watch::~Watch() {
  stopping_ = true;
  bell_.ring(bell_.name());
  thread_.join();
  lookout_.show_in(nullptr);
}

void Watch::run() noexcept {
  signals_.listen();
  do {
    try {
      if (!judge_) {
        take_seat();
      }
      keep_watch();
    } catch (...) {
      const base::Error error = base::current_error();
      if (error.code() != MPI_ERR_NO_MEM) {
        base::notice("rank {} no longer watches for hangs: {}", around_.own_rank, error.what());
        return;
      }
      // The program may well recover from a lack of memory.
      std::this_thread::sleep_for(time_for_memory);
    }
  } while (!stopping_);
}

void Watch::take_seat() {
  const std::vector<int>& ranks = around_.ranks;
  const std::size_t seat = std::ranges::find(ranks, around_.own_rank) - ranks.begin();
  const NodeStatus& status = status_.emplace(attach_or_make(around_), ranks.size());
  inquirer_.emplace(status, ranks, seat, Inquirer::Means{lookout_, signals_, bell_});
  judge_.emplace(settings_, status, seat, is_whole_job());
  lookout_.show_in(&status.seats()[seat].pulse);
}

void Watch::keep_watch() {
  base::Nanoseconds next_tick = base::now() + judge_->interval();
  while (!stopping_) {
    inquirer_->answer();
    if ((signals_.take_signal() || is_time_for_report()) && inquirer_->open()) {
      report_with_stacks(base::format("what the ranks on {} are doing:", around_.host));
    }
    if (const base::Nanoseconds now = base::now(); now >= next_tick) {
      if (const std::optional<Verdict> verdict = judge_->tick(now); verdict && inquirer_->open()) {
        act_on(*verdict);
      }
      next_tick = base::now() + judge_->interval();
    }
    std::array<pollfd, 2> watched{{{bell_.descriptor(), POLLIN}, {signals_.descriptor(), POLLIN}}};
    const base::Nanoseconds pause = std::max<base::Nanoseconds>(next_tick - base::now(), 0);
    poll(watched.data(), watched.size(), static_cast<int>(pause / base::millisecond) + 1);
    bell_.silence();
  }
}

bool Watch::is_time_for_report() {
  return report_at_ != 0 && base::seconds_since_1970() >= report_at_ &&
         std::exchange(report_at_, 0) != 0;
}

void Watch::act_on(Verdict verdict) {
  switch (verdict) {
    case Verdict::deadlock:
      return report_and_end(
          base::format("deadlock on {}: every rank waits, and nothing can end any wait.",
                       around_.host),
          EXIT_FAILURE);
    case Verdict::time_out:
      return report_and_end(
          base::format("rank {} on {} has waited in vain for its WEFT_HANG_TIMEOUT of {} s.",
                       around_.own_rank, around_.host, settings_.hang_timeout),
          exit_time_out);
    case Verdict::stall:
      return report_stall();
  }
}

// The job may be healthy, so no stack is taken: that interrupts the program, and costs memory.
void Watch::report_stall() {
  judge_->note_stall_report(base::now());
  const std::vector<Statement> statements = inquirer_->gather_accounts();
  base::notice(
      "stall on {}: rank {} has waited in vain for {:g} s. The job goes on, since no deadlock is "
      "proved.{}{}{}\n  `kill -URG {}` on {} shows call stacks, and WEFT_HANG_TIMEOUT=SECONDS ends "
      "such a job.",
      around_.host, around_.own_rank, in_seconds(judge_->stuck_for()), describe_ranks(statements),
      describe_collectives(statements), describe_obstacles_to_proof(statements), getpid(),
      around_.host);
}

void Watch::report_and_end(std::string_view finding, int exit_code) {
  status_->desk().job_is_ending = true;
  try {
    report_with_stacks(base::format("{} Ending the job.", finding));
  } catch (const std::bad_alloc&) {
    base::print_line(finding);
  }
  if (!is_whole_job()) {
    std::this_thread::sleep_for(time_for_other_nodes);
  }
  end_job_(exit_code);
}

void Watch::report_with_stacks(std::string_view headline) {
  pthread_setname_np(pthread_self(), base::reporting_thread_name);
  std::vector<Statement> statements = inquirer_->gather_accounts();
  base::notice("{}{}{}", headline, describe_ranks(statements), describe_collectives(statements));
  inquirer_->gather_stacks(statements);
  if (const std::string stacks = describe_stacks(statements); !stacks.empty()) {
    base::notice("call stacks on {}:{}", around_.host, stacks);
  }
  pthread_setname_np(pthread_self(), base::watch_thread_name);
}

}  // namespace weft::hang
