#include "launcher/referee.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <utility>

#include "base/rank_list.hpp"
#include "base/rank_report.hpp"
#include "launcher/process.hpp"
#include "launcher/words.hpp"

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

std::optional<Failure> Referee::judge_event(const RankEvent& event) {
  using Kind = RankEvent::Kind;
  if (event.kind == Kind::aborted) {
    if (follows_another_death(event.rank)) {
      return std::nullopt;
    }
    return Failure{event.rank, exit_code_for_abort(event.value),
                   base::format("aborted the job with code {}", event.value)};
  }
  if (event.kind == Kind::vanished) {
    // PMIx also reports connections that never became a rank's.
    if (!suspect_ && event.rank >= 0 && event.rank < std::ssize(records_) &&
        records_[event.rank].inside_mpi) {
      suspect_ = event.rank;
      vanished_at_ = base::now();
    }
    return std::nullopt;
  }
  if (event.kind == Kind::awaits) {
    return judge_meeting(event.rank, event.value);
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
    return Failure{event.rank, exit_failure,
                   "started a second MPI program before its first had called MPI_Finalize"};
  }
  record.has_used_mpi = true;
  return std::nullopt;
}

std::optional<Failure> Referee::judge_meeting(int rank, int awaited) {
  Record& record = records_.at(rank);
  if (awaited == base::whole_job) {
    most_job_meetings_ = std::max(most_job_meetings_, ++record.job_meetings);
    return judge_absence();
  }
  ++record.group_meetings;
  ++records_.at(awaited).group_meetings_due;
  return judge_absence_from_group(awaited);
}

std::optional<Failure> Referee::judge_exit(int rank, int wait_status) {
  // The rank that vanished first gets its verdict soon, and may be slow only to free its GPU.
  if (follows_another_death(rank)) {
    return std::nullopt;
  }
  Record& record = records_.at(rank);
  record.has_ended = true;
  const bool finalized = record.has_used_mpi && !record.inside_mpi;
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    return Failure{rank, exit_by_signal + signal, "was killed by " + describe_signal(signal),
                   finalized};
  }
  const int code = WEXITSTATUS(wait_status);
  if (record.inside_mpi) {
    return Failure{rank, code == 0 ? exit_failure : code,
                   base::format("exited with code {} without calling MPI_Finalize", code)};
  }
  if (code != 0) {
    return Failure{rank, code, base::format("exited with code {}", code), finalized};
  }
  if (!laziest_ || record.job_meetings < records_[*laziest_].job_meetings) {
    laziest_ = rank;
  }
  const std::optional<Failure> absence = judge_absence();
  return absence ? absence : judge_absence_from_group(rank);
}

std::optional<Failure> Referee::judge_wait(base::Nanoseconds now) {
  if (!suspect_ || now - vanished_at_ < time_for_exit_status) {
    return std::nullopt;
  }
  const Failure failure{*suspect_, exit_failure,
                        "ended without calling MPI_Finalize, while its wrapper ran on"};
  suspect_.reset();
  return failure;
}

std::optional<base::Nanoseconds> Referee::next_deadline() const {
  return suspect_ ? std::optional{vanished_at_ + time_for_exit_status} : std::nullopt;
}

std::string Referee::describe_outsiders() const {
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(records_); ++rank) {
    if (records_[rank].job_meetings < most_job_meetings_) {
      ranks.push_back(rank);
    }
  }
  return ranks.empty() ? "" : "the other ranks wait in MPI_Init for " + base::name_ranks(ranks);
}

bool Referee::is_connected() const {
  return std::ranges::any_of(records_, &Record::is_connected);
}

// MPI_Init waits for every rank, so it would wait for ever for one that has ended.
std::optional<Failure> Referee::judge_absence() const {
  if (!laziest_ || records_[*laziest_].job_meetings == most_job_meetings_) {
    return std::nullopt;
  }
  return Failure{*laziest_, exit_failure,
                 "exited without calling MPI_Init, where other ranks wait for it"};
}

std::optional<Failure> Referee::judge_absence_from_group(int rank) const {
  const Record& record = records_[rank];
  if (!record.has_ended || record.group_meetings >= record.group_meetings_due) {
    return std::nullopt;
  }
  return Failure{rank, exit_failure,
                 "exited without making a communicator for which other ranks wait"};
}

}  // namespace weft::launcher
