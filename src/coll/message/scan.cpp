#include "coll/message/algorithms.hpp"
#include "coll/message/partial.hpp"
#include "coll/scratch.hpp"

namespace weft::coll {
namespace {

// `rank`, if it is one of those from `first` on.
Rank among(const Call& call, Rank first, Rank rank) {
  return first <= rank && rank < call.size() ? rank : nobody;
}

// Hillis and Steele's: after step k a rank has combined the 2^k values that end with its own.
Task<> scan_from(Call& call, Rank first, const Job& job, const Buffer& own) {
  Partial partial{call, *job.reducer, own, job.output};
  for (int distance = 1; distance < call.size() - first; distance *= 2) {
    co_await partial.absorb(among(call, first, call.rank() - distance), partial.value(),
                            among(call, first, call.rank() + distance));
  }
  co_await partial.settle();
}

}  // namespace

Task<> doubling_scan(Call& call, const Job& job) {
  return scan_from(call, 0, job, job.input);
}

// The values move up one rank, and all ranks but the first then scan them.
Task<> doubling_exscan(Call& call, const Job& job) {
  const auto shifted = Scratch::beside(call, job.input, job.bytes);
  co_await call.exchange(job.input, among(call, 0, call.rank() + 1), shifted.buffer(),
                         among(call, 0, call.rank() - 1));
  if (call.rank() != 0) {
    co_await scan_from(call, 1, job, shifted.buffer());
  }
}

}  // namespace weft::coll
