// Decides from what the ranks do whether the job has failed, and whose fault that is.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cpu.hpp"
#include "launcher/pmix_server.hpp"

namespace weft::launcher {

struct RankFailure {
  int rank;
  int exit_code;
  std::string cause;               // Follows "rank 3 on node07 ".
  bool others_may_finish = false;  // The rank had left MPI, so nobody waits for it.
};

class ExitPolicy {
 public:
  // With `is_awaited`, a parent waits for every rank to call MPI_Init.
  explicit ExitPolicy(int ranks, bool is_awaited = false)
      : records_(ranks, {.is_connected = is_awaited}), most_job_wire_ups_{is_awaited ? 1 : 0} {}

  std::optional<RankFailure> check_event(const RankEvent& event);
  std::optional<RankFailure> check_exit(int rank, int wait_status);

  // A wrapper may outlive its program. That failure shows only once time has passed.
  std::optional<RankFailure> check_wait(base::Nanoseconds now);
  std::optional<base::Nanoseconds> next_deadline() const;

  // Names the ranks for which others wait in MPI_Init; empty if there are none.
  std::string ranks_missing_from_init() const;

  // Whether any rank of a spawned job is connected to a process of another job.
  bool is_connected() const;

 private:
  // A wrapper may run several MPI programs in turn. A session waits for no other rank until it
  // makes a communicator, so only wire-ups show that a rank is missed.
  struct Record {
    int job_wire_ups = 0;
    int group_wire_ups = 0;
    int group_wire_ups_due = 0;  // Those in which another rank waits for this one.
    bool has_used_mpi = false;
    bool inside_mpi = false;
    bool is_connected = false;
    bool has_ended = false;
  };

  bool follows_another_death(int rank) const { return first_vanished_ && *first_vanished_ != rank; }
  std::optional<RankFailure> check_wire_up(int rank, int awaited);
  std::optional<RankFailure> check_absence() const;
  std::optional<RankFailure> check_absence_from_group(int rank) const;

  std::vector<Record> records_;
  int most_job_wire_ups_ = 0;
  std::optional<int> rank_with_fewest_wire_ups_;  // Among the ranks that have ended.
  std::optional<int> first_vanished_;
  base::Nanoseconds vanished_at_ = 0;
};

}  // namespace weft::launcher
