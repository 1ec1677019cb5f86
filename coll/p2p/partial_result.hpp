// A rank's partial result in a reduction.
#pragma once

#include <cstddef>
#include <utility>

#include "coll/call.hpp"
#include "coll/scratch.hpp"

namespace weft::coll {

// Starts as the rank's own data, without a copy. The first reduction writes to the destination.
class PartialResult {
 public:
  // `destination` may be `own` itself; or empty, and then scratch serves.
  PartialResult(Call& call, const Reducer& reducer, Buffer own, Buffer destination)
      : call_{call},
        reducer_{reducer},
        value_{std::move(own)},
        destination_{std::move(destination)} {}

  const Buffer& value() const { return value_; }

  // Receives a peer's partial result and combines the two, the lower rank's on the left. So two
  // ranks that exchange partial results get the same bits. Meanwhile sends `outgoing` to `to`.
  Task<> receive_and_reduce(Rank from, Buffer outgoing = {}, Rank to = proc_null);

  // Cuts the value and the destination at `cut`, goes on with one part, and returns the other.
  Buffer split(std::size_t cut, bool keep_upper);

  // For a rank that has reduced nothing, whose value is still its own data.
  Step copy_to_destination() { return call_.copy(destination_, value_); }

 private:
  Buffer room_for_incoming();

  Call& call_;
  const Reducer& reducer_;
  Buffer value_;
  Buffer destination_;
  Scratch destination_scratch_;
  Scratch incoming_scratch_;
};

}  // namespace weft::coll
