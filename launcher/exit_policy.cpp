#include "launcher/exit_policy.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <utility>

#include "base/pmix/rank_report.hpp"
#include "base/rank_list.hpp"
#include "launcher/cli/usage.hpp"
#include "launcher/process.hpp"

namespace weft::launcher {
namespace {

// An exit status says more than a lost connection, and a process with a GPU can be slow to die.
constexpr base::Nanoseconds time_for_exit_status = 4 * base::second;

// Only eight bits reach the shell, and a failure must not look like success.
int exit_code_for_abort(int code) {
  const int low_bits = code & 0xff;
  return code != 0 && low_bits == 0 ? exit_failure : low_bits;
}

}  // namespace

std::optional<RankFailure> ExitPolicy::check_event(const RankEvent& event) {
  using Kind = RankEvent::Kind;
  if (event.kind == Kind::aborted) {
    if (follows_another_death(event.rank)) {
      return std::nullopt;
    }
    return RankFailure{event.rank, exit_code_for_abort(event.value),
                       base::format("aborted the job with code {}", event.value)};
  }
  if (event.kind == Kind::vanished) {
    // PMIx also reports connections that never became a rank's.
    if (!first_vanished_ && event.rank >= 0 && event.rank < std::ssize(records_) &&
        records_[event.rank].inside_mpi) {
      first_vanished_ = event.rank;
      vanished_at_ = base::now();
    }
    return std::nullopt;
  }
  if (event.kind == Kind::awaits) {
    return check_wire_up(event.rank, event.value);
  }
  Record& record = records_.at(event.rank);
  if (event.kind == Kind::joins_other_job || event.kind == Kind::leaves_other_jobs) {
    record.is_connected = event.kind == Kind::joins_other_job;
    return std::nullopt;
  }
  if (event.kind == Kind::finalized) {
    record.inside_mpi = false;
    return std::nullopt;
  }
  if (std::exchange(record.inside_mpi, true)) {
    return RankFailure{event.rank, exit_failure,
                       "started a second MPI program before its first had called MPI_Finalize"};
  }
  record.has_used_mpi = true;
  return std::nullopt;
}

std::optional<RankFailure> ExitPolicy::check_wire_up(int rank, int awaited) {
  Record& record = records_.at(rank);
  if (awaited == base::whole_job) {
    most_job_wire_ups_ = std::max(most_job_wire_ups_, ++record.job_wire_ups);
    return check_absence();
  }
  ++record.group_wire_ups;
  ++records_.at(awaited).group_wire_ups_due;
  return check_absence_from_group(awaited);
}

std::optional<RankFailure> ExitPolicy::check_exit(int rank, int wait_status) {
  // The rank that vanished first is reported soon, and may be slow only to free its GPU.
  if (follows_another_death(rank)) {
    return std::nullopt;
  }
  Record& record = records_.at(rank);
  record.has_ended = true;
  const bool finalized = record.has_used_mpi && !record.inside_mpi;
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    return RankFailure{rank, exit_by_signal + signal, "was killed by " + describe_signal(signal),
                       finalized};
  }
  const int code = WEXITSTATUS(wait_status);
  if (record.inside_mpi) {
    return RankFailure{rank, code == 0 ? exit_failure : code,
                       base::format("exited with code {} without calling MPI_Finalize", code)};
  }
  if (code != 0) {
    return RankFailure{rank, code, base::format("exited with code {}", code), finalized};
  }
  if (!rank_with_fewest_wire_ups_ ||
      record.job_wire_ups < records_[*rank_with_fewest_wire_ups_].job_wire_ups) {
    rank_with_fewest_wire_ups_ = rank;
  }
  const std::optional<RankFailure> absence = check_absence();
  return absence ? absence : check_absence_from_group(rank);
}

std::optional<RankFailure> ExitPolicy::check_wait(base::Nanoseconds now) {
  if (!first_vanished_ || now - vanished_at_ < time_for_exit_status) {
    return std::nullopt;
  }
  const RankFailure failure{*first_vanished_, exit_failure,
                            "ended without calling MPI_Finalize, while its wrapper ran on"};
  first_vanished_.reset();
  return failure;
}

std::optional<base::Nanoseconds> ExitPolicy::next_deadline() const {
  return first_vanished_ ? std::optional{vanished_at_ + time_for_exit_status} : std::nullopt;
}

std::string ExitPolicy::ranks_missing_from_init() const {
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(records_); ++rank) {
    if (records_[rank].job_wire_ups < most_job_wire_ups_) {
      ranks.push_back(rank);
    }
  }
  return ranks.empty() ? "" : "the other ranks wait in MPI_Init for " + base::name_ranks(ranks);
}

bool ExitPolicy::is_connected() const {
  return std::ranges::any_of(records_, &Record::is_connected);
}

// MPI_Init waits for every rank, so it would wait for ever for one that has ended.
std::optional<RankFailure> ExitPolicy::check_absence() const {
  if (!rank_with_fewest_wire_ups_ ||
      records_[*rank_with_fewest_wire_ups_].job_wire_ups == most_job_wire_ups_) {
    return std::nullopt;
  }
  return RankFailure{*rank_with_fewest_wire_ups_, exit_failure,
                     "exited without calling MPI_Init, where other ranks wait for it"};
}

std::optional<RankFailure> ExitPolicy::check_absence_from_group(int rank) const {
  const Record& record = records_[rank];
  if (!record.has_ended || record.group_wire_ups >= record.group_wire_ups_due) {
    return std::nullopt;
  }
  return RankFailure{rank, exit_failure,
                     "exited without making a communicator for which other ranks wait"};
}

}  // namespace weft::launcher
