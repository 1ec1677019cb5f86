// How the ranks of a collective call on a file come to one outcome.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/async/first_error.hpp"
#include "base/async/task.hpp"
#include "coll/call.hpp"

namespace weft::io {

// An argument that must be the same on every rank.
struct MustMatch {
  std::string_view name;
  std::int64_t value = 0;
};

// No rank returns before all have called it. Every rank throws the error of the lowest that has
// one, or else MPI_ERR_NOT_SAME if the values differ.
base::Task<> agree(coll::Call call, const base::FirstError& own, MustMatch must_match = {});

}  // namespace weft::io
