// Decides from what the ranks do whether the job has failed, and whose fault that is.
#pragma once

#include <optional>
#include <string>
#include <vector>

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
  explicit Referee(int ranks) : states_(ranks, State::outside) {}

  std::optional<Failure> judge_event(const PmixServer::Event& event);
  std::optional<Failure> judge_exit(int rank, int wait_status);

 private:
  enum class State { outside, inside, finalized };

  std::optional<Failure> judge_absence() const;

  std::vector<State> states_;
  bool anyone_connected_ = false;
  std::optional<int> absentee_;  // The first rank that ended without ever connecting.
};

}  // namespace weft::launcher
