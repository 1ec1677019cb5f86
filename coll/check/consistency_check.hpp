// WEFT_CHECK's comparison of a collective call across its ranks, before any data moves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/async/task.hpp"
#include "coll/check/call_signature.hpp"
#include "coll/team.hpp"
#include "diag/profile/calls.hpp"

namespace weft::coll {

// Its own messages follow one pattern whatever the call, so it ends even if the ranks differ in
// every way.
class ConsistencyCheck {
 public:
  // Takes the team's next tag for comparisons, so make it when the user calls. `comm_name` is what
  // messages call the communicator.
  ConsistencyCheck(Team& team, profile::Call function, const CallSignature& signature,
                   std::string comm_name);

  // Runs the collective if all ranks agree. Otherwise it throws MPI_ERR_NOT_SAME on all of them.
  // It may be run again, as a persistent call is.
  Task<> then(Task<> collective) const;

 private:
  // Where a rank has nothing to say, a field is negative. The ranks of an intercommunicator are
  // numbered through both groups.
  struct RankSignature {
    std::int64_t function;
    std::int64_t root;
    std::int64_t bytes;
    std::int64_t reduction;
  };

  // The first rank whose block for this one has the wrong size.
  struct SizeMismatch {
    std::int64_t sender = -1;
    std::size_t sent = 0;
    std::size_t expected = 0;
  };

  Task<> compare(Call call) const;
  void compare_signatures(const std::vector<RankSignature>& signatures) const;
  void throw_on_size_mismatch(const std::vector<SizeMismatch>& size_mismatches) const;

  template <class Describe>
  void require_same(const std::vector<RankSignature>& signatures,
                    std::int64_t RankSignature::*field, std::string_view subject,
                    Describe describe) const;
  [[noreturn]] void throw_not_same(std::string_view subject, std::string_view detail) const;

  std::vector<std::size_t> through_both_groups(const std::vector<std::size_t>& sizes) const;
  std::string ranks_named(const std::vector<Rank>& ranks) const;

  Team* team_;
  pml::Tag tag_;
  std::string comm_name_;
  Rank first_local_ = 0;  // Where this rank's group starts in the common numbering.
  Rank first_peer_ = 0;   // Where the group that it sends to does.
  RankSignature own_signature_{};
  std::vector<std::size_t> sends_;
  std::vector<std::size_t> receives_;
};

}  // namespace weft::coll
