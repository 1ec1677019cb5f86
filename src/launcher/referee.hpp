// Decides from what the ranks do whether the job has failed, and whose fault that is.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cpu.hpp"
#include "launcher/pmix_server.hpp"

namespace weft::launcher {

struct Failure {
  int rank;
  int exit_code;
  std::string cause;               // Follows "rank 3 on node07 ".
  bool others_may_finish = false;  // The rank had left MPI, so nobody waits for it.
};

class Referee {
 public:
  // With `is_awaited`, a parent waits for every rank to call MPI_Init.
  explicit Referee(int ranks, bool is_awaited = false)
      : records_(ranks, {.is_connected = is_awaited}), most_job_meetings_{is_awaited ? 1 : 0} {}

  std::optional<Failure> judge_event(const RankEvent& event);
  std::optional<Failure> judge_exit(int rank, int wait_status);

  // A wrapper may outlive its program. That failure shows only once time has passed.
  std::optional<Failure> judge_wait(base::Nanoseconds now);
  std::optional<base::Nanoseconds> next_deadline() const;

  // Names the ranks for which others wait in MPI_Init; empty if there are none.
  std::string describe_outsiders() const;

  // Whether any rank of a spawned job is connected to a process of another job.
  bool is_connected() const;

 private:
  // A wrapper may run several MPI programs in turn. A session waits for no other rank until it
  // makes a communicator, so only meetings show that a rank is missed.
  struct Record {
    int job_meetings = 0;
    int group_meetings = 0;
    int group_meetings_due = 0;  // Those in which another rank waits for this one.
    bool has_used_mpi = false;
    bool inside_mpi = false;
    bool is_connected = false;
    bool has_ended = false;
  };

  bool follows_another_death(int rank) const { return suspect_ && *suspect_ != rank; }
  std::optional<Failure> judge_meeting(int rank, int awaited);
  std::optional<Failure> judge_absence() const;
  std::optional<Failure> judge_absence_from_group(int rank) const;

  std::vector<Record> records_;
  int most_job_meetings_ = 0;
  std::optional<int> laziest_;  // Of the ranks that have ended, the one that met the job least.
  std::optional<int> suspect_;  // The first rank that vanished.
  base::Nanoseconds vanished_at_ = 0;
};

}  // namespace weft::launcher
