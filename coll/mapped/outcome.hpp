// How the ranks of a collective on device memory end a phase.
#pragma once

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "coll/call.hpp"
#include "coll/values.hpp"

namespace weft::coll {

// A barrier that carries failures: a call that has failed on one rank fails on all. It returns
// false, on every rank, if a rank that has not failed is not attached to the memory that it needs.
inline Task<bool> share_outcome(Call& call, bool is_attached = true) {
  enum class Outcome : char { done, failed, unattached };
  const Outcome attached = is_attached ? Outcome::done : Outcome::unattached;
  const Outcome own = call.failed() ? Outcome::failed : attached;
  const std::vector<Outcome> outcomes = co_await allgather_values(call.for_agreement(), own);
  if (const auto failed = std::ranges::find(outcomes, Outcome::failed); failed != outcomes.end()) {
    call.record({MPI_ERR_OTHER,
                 base::format("the collective failed on rank {}", failed - outcomes.begin())});
  }
  co_return std::ranges::find(outcomes, Outcome::unattached) == outcomes.end();
}

}  // namespace weft::coll
