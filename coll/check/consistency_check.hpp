// WEFT_CHECK's comparison of a collective call across its ranks, before any data moves, and of
// the blocks that arrive with those that were sent. The collective in between runs as it always
// does.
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
#include "pml/wire.hpp"

namespace weft::coll {

// The check's own messages follow one pattern whatever the call, so the check ends even if the
// ranks differ in every way.
class ConsistencyCheck {
 public:
  // Takes the team's next tag for checks, so make it when the user calls. `comm_name` is what
  // messages call the communicator.
  ConsistencyCheck(Team& team, profile::Call function, const CallSignature& signature,
                   std::string comm_name);

  // A block that this rank is to receive, and the checksum that its sender took.
  struct ExpectedBlock {
    Buffer buffer;
    pml::Checksum checksum;
    Rank source;
  };

  // Before the collective. Throws MPI_ERR_NOT_SAME on all ranks unless they agree.
  Task<std::vector<ExpectedBlock>> compare_calls() const;

  // After the collective. Throws on this rank if a block differs from what was sent.
  static Task<> verify(const std::vector<ExpectedBlock>& blocks);

  // compare_calls(), the collective, and verify(). It may be run again, as a persistent call is.
  Task<> around(Task<> collective) const;

 private:
  // A field that does not apply on a rank is negative. The ranks of an intercommunicator are
  // numbered through both groups.
  struct RankSignature {
    std::int64_t function;
    std::int64_t root;
    std::int64_t bytes;
    std::int64_t reduction;
    pml::Checksum broadcast;  // At the root of a bcast.
  };

  struct SentBlock {
    std::size_t bytes;
    pml::Checksum checksum;
  };

  // The first rank whose block for this one has the wrong size.
  struct SizeMismatch {
    std::int64_t sender = -1;
    std::size_t sent = 0;
    std::size_t expected = 0;
  };

  Task<std::vector<ExpectedBlock>> compare(Call call) const;
  Task<std::vector<ExpectedBlock>> compare_blocks(Call call) const;
  void compare_signatures(const std::vector<RankSignature>& signatures) const;
  void throw_on_size_mismatch(const std::vector<SizeMismatch>& size_mismatches) const;

  template <class Describe>
  void require_same(const std::vector<RankSignature>& signatures,
                    std::int64_t RankSignature::*field, std::string_view subject,
                    Describe describe) const;
  [[noreturn]] void throw_not_same(std::string_view subject, std::string_view detail) const;

  std::vector<Buffer> through_both_groups(std::vector<Buffer> blocks) const;
  std::string ranks_named(const std::vector<Rank>& ranks) const;

  Team* team_;
  pml::Tag tag_;
  std::string comm_name_;
  Rank first_local_ = 0;  // Where this rank's group starts in the common numbering.
  Rank first_peer_ = 0;   // Where the group that it sends to starts.
  RankSignature own_signature_{};
  Buffer broadcast_;
  std::vector<Buffer> sends_;
  std::vector<Buffer> receives_;
  bool has_sizes_only_;
};

}  // namespace weft::coll
