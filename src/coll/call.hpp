// One rank's part in one collective call.
#pragma once

#include "coll/team.hpp"
#include "pml/envelope.hpp"

namespace weft::coll {

// A persistent call is a nonblocking one that is run again. Only blocking calls are sure to be run
// one at a time and in the same order by every rank.
enum class Form { blocking, nonblocking };

// A call's tag keeps its messages apart from those of every other. Any number of collectives may
// run under one call, one after another, since messages between two ranks arrive in order.
class Call {
 public:
  // Takes the team's next tag, so make it when the user calls, not later inside a task.
  Call(Team& team, Form form) : team_{&team}, form_{form} {
    const std::uint64_t number = team.next_call_number();
    tag_ = pml::internal_tag(pml::Purpose::collective, 2 * number);
    local_tag_ = pml::internal_tag(pml::Purpose::collective, 2 * number + 1);
  }

  // For a passing team, not an intercommunicator's, that borrows the mailbox of another.
  Call(Team& team, pml::Tag tag) : team_{&team}, tag_{tag}, local_tag_{tag} {}

  Team& team() const { return *team_; }
  Form form() const { return form_; }
  pml::Tag tag() const { return tag_; }

  // The same call within this side of an intercommunicator. Both sides number their ranks from 0
  // and write to one mailbox, so it has a tag of its own.
  Call local() const {
    Call within = *this;
    within.team_ = &team_->local();
    within.tag_ = local_tag_;
    return within;
  }

 private:
  Team* team_;
  Form form_ = Form::nonblocking;
  pml::Tag tag_{};
  pml::Tag local_tag_{};
};

}  // namespace weft::coll
