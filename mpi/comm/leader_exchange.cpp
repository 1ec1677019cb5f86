#include "mpi/comm/leader_exchange.hpp"

#include <utility>

#include "coll/agree.hpp"
#include "coll/values.hpp"

namespace weft::mpi {

base::Task<base::Packed> LeaderExchange::swap(base::Packed leaders_message) const {
  base::Packed answer;
  base::FirstError failure;
  if (call.rank() == leader) {
    try {
      answer = co_await swap_with_other_leader(std::move(leaders_message));
    } catch (...) {
      failure.record(base::current_error());
    }
  }
  const base::FirstError leaders_failure = co_await coll::bcast_error(call, failure, leader);
  leaders_failure.throw_if_any();
  co_return co_await coll::bcast_list(call, std::move(answer), leader);
}

}  // namespace weft::mpi
