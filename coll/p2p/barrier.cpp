#include "coll/p2p/algorithms.hpp"

namespace weft::coll {

// After round k each rank has heard, directly or not, from the 2^k - 1 ranks behind it.
Task<> dissemination_barrier(Call& call, const Args& /*args*/) {
  for (int distance = 1; distance < call.size(); distance *= 2) {
    co_await call.signal(call.ahead(distance), call.ahead(-distance));
  }
}

}  // namespace weft::coll
