// How the ranks of a collective call agree on its outcome.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/async/first_error.hpp"
#include "base/async/task.hpp"
#include "coll/call.hpp"

namespace weft::coll {

// An argument that must be the same on every rank.
struct MustMatch {
  std::string_view name;
  std::int64_t value = 0;
};

// The root's error, or none.
Task<base::FirstError> bcast_error(Call call, const base::FirstError& own, Rank root);

// No rank returns before all have called. Every rank throws the error of the lowest rank that has
// one, or else MPI_ERR_NOT_SAME if the values differ.
Task<> agree(Call call, const base::FirstError& own, MustMatch must_match = {});

}  // namespace weft::coll
