#include "diag/hang/watchdog.hpp"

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
#include "base/os/report_signal.hpp"
#include "base/os/thread.hpp"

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
base::Mapping attach_or_make(const LocalRanks& local_ranks) {
  const std::size_t bytes = NodeStatus::bytes_for(local_ranks.ranks.size());
  const base::Descriptor file = local_ranks.status
                                    ? base::try_to_fetch_descriptor(local_ranks.status->descriptor)
                                    : base::Descriptor{};
  return file.is_open() ? base::Mapping::of_file(file.number(), 0, bytes)
                        : base::Mapping::anonymous(bytes);
}

}  // namespace

Watchdog::Watchdog(const base::Settings& settings, WaitTracker& wait_tracker,
                   LocalRanks local_ranks, std::function<void(int)> end_job)
    : settings_{settings},
      wait_tracker_{wait_tracker},
      local_ranks_{std::move(local_ranks)},
      end_job_{std::move(end_job)},
      report_at_{settings.hang_report_at > base::seconds_since_1970() ? settings.hang_report_at
                                                                      : 0},
      thread_{base::start_thread_without_signals(base::watchdog_thread_name, [this] { run(); })} {}

Watchdog::~Watchdog() {
  stopping_ = true;
  doorbell_.ring(doorbell_.name());
  thread_.join();
  wait_tracker_.set_heartbeat(nullptr);
}

void Watchdog::run() noexcept {
  signals_.listen();
  do {
    try {
      if (!classifier_) {
        attach_to_slot();
      }
      poll_until_stopped();
    } catch (...) {
      const base::Error error = base::current_error();
      if (error.code() != MPI_ERR_NO_MEM) {
        base::notice("rank {} no longer watches for hangs: {}", local_ranks_.own_rank,
                     error.what());
        return;
      }
      // The program may well recover from a lack of memory.
      std::this_thread::sleep_for(time_for_memory);
    }
  } while (!stopping_);
}

void Watchdog::attach_to_slot() {
  const std::vector<int>& ranks = local_ranks_.ranks;
  const std::size_t slot = std::ranges::find(ranks, local_ranks_.own_rank) - ranks.begin();
  const NodeStatus& status = status_.emplace(attach_or_make(local_ranks_), ranks.size());
  collector_.emplace(status, ranks, slot,
                     SnapshotCollector::Dependencies{wait_tracker_, signals_, doorbell_});
  classifier_.emplace(settings_, status, slot, is_whole_job());
  wait_tracker_.set_heartbeat(&status.slots()[slot].heartbeat);
}

void Watchdog::poll_until_stopped() {
  base::Nanoseconds next_tick = base::now() + classifier_->interval();
  while (!stopping_) {
    collector_->answer_requests();
    if ((signals_.take_signal() || is_time_for_report()) && collector_->open()) {
      report_with_stacks(base::format("what the ranks on {} are doing:", local_ranks_.host));
    }
    if (const base::Nanoseconds now = base::now(); now >= next_tick) {
      if (const std::optional<HangKind> kind = classifier_->tick(now); kind && collector_->open()) {
        act_on(*kind);
      }
      next_tick = base::now() + classifier_->interval();
    }
    std::array<pollfd, 2> watched{
        {{doorbell_.descriptor(), POLLIN}, {signals_.descriptor(), POLLIN}}};
    const base::Nanoseconds pause = std::max<base::Nanoseconds>(next_tick - base::now(), 0);
    poll(watched.data(), watched.size(), static_cast<int>(pause / base::millisecond) + 1);
    doorbell_.take_one_ring();
  }
}

bool Watchdog::is_time_for_report() {
  return report_at_ != 0 && base::seconds_since_1970() >= report_at_ &&
         std::exchange(report_at_, 0) != 0;
}

void Watchdog::act_on(HangKind kind) {
  switch (kind) {
    case HangKind::deadlock:
      return report_and_end(
          base::format("deadlock on {}: every rank waits, and nothing can end any wait.",
                       local_ranks_.host),
          EXIT_FAILURE);
    case HangKind::time_out:
      return report_and_end(
          base::format("rank {} on {} has waited in vain for its WEFT_HANG_TIMEOUT of {} s.",
                       local_ranks_.own_rank, local_ranks_.host, settings_.hang_timeout),
          exit_time_out);
    case HangKind::stall:
      return report_stall();
  }
}

// The job may be healthy, so no stack is taken: that interrupts the program, and costs memory.
void Watchdog::report_stall() {
  classifier_->note_stall_report(base::now());
  const std::vector<ReportEntry> report_entries = collector_->gather_rank_states();
  base::notice(
      "stall on {}: rank {} has waited in vain for {:g} s. The job goes on, since no deadlock is "
      "proved.{}{}{}\n  `kill -URG {}` on {} shows call stacks, and WEFT_HANG_TIMEOUT=SECONDS ends "
      "such a job.",
      local_ranks_.host, local_ranks_.own_rank, in_seconds(classifier_->stuck_for()),
      describe_ranks(report_entries), describe_collectives(report_entries),
      describe_obstacles_to_proof(report_entries), getpid(), local_ranks_.host);
}

void Watchdog::report_and_end(std::string_view finding, int exit_code) {
  status_->header().job_is_ending = true;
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

void Watchdog::report_with_stacks(std::string_view headline) {
  pthread_setname_np(pthread_self(), base::reporting_thread_name);
  std::vector<ReportEntry> report_entries = collector_->gather_rank_states();
  base::notice("{}{}{}", headline, describe_ranks(report_entries),
               describe_collectives(report_entries));
  collector_->gather_stacks(report_entries);
  if (const std::string stacks = describe_stacks(report_entries); !stacks.empty()) {
    base::notice("call stacks on {}:{}", local_ranks_.host, stacks);
  }
  pthread_setname_np(pthread_self(), base::watchdog_thread_name);
}

}  // namespace weft::hang
