#include "mpi/init/clock_sync.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "coll/values.hpp"
#include "pml/pml.hpp"

namespace weft::mpi {
namespace {

constexpr pml::Rank reference_rank = 0;

// The first round trip pays for connecting, and any may be interrupted.
constexpr int clock_round_trips = 16;

base::Task<> serve_time_requests(coll::Call& call) {
  base::Nanoseconds time = 0;
  const datatype::Buffer answer = coll::buffer_of(time);
  for (pml::Rank rank = 1; rank < call.size(); ++rank) {
    for (int trip = 0; trip < clock_round_trips; ++trip) {
      co_await call.signal(coll::proc_null, rank);
      time = base::now();
      co_await call.send(answer, rank);
    }
  }
}

// Each time was read between the request and the reply's arrival, which bounds the clocks' offset.
base::Task<base::Nanoseconds> measure_offset(coll::Call& call) {
  base::Nanoseconds least = std::numeric_limits<base::Nanoseconds>::min();
  base::Nanoseconds most = std::numeric_limits<base::Nanoseconds>::max();
  base::Nanoseconds time = 0;
  const datatype::Buffer answer = coll::buffer_of(time);
  for (int trip = 0; trip < clock_round_trips; ++trip) {
    const base::Nanoseconds asked = base::now();
    co_await call.signal(reference_rank, coll::proc_null);
    co_await call.receive(answer, reference_rank);
    least = std::max(least, time - base::now());
    most = std::min(most, time - asked);
  }
  // Even on one node, a container may have a clock of its own.
  const pml::Context& context = call.team().context();
  const bool on_same_node =
      context.pml().peer_table().shares_memory_with(context.members()[reference_rank].peer);
  if (on_same_node && least <= 0 && most >= 0) {
    co_return 0;
  }
  co_return std::midpoint(least, most);
}

}  // namespace

base::Task<profile::ClockReading> read_synchronized_clock(coll::Call call) {
  base::Nanoseconds offset = 0;
  if (call.rank() == reference_rank) {
    co_await serve_time_requests(call);
  } else {
    offset = co_await measure_offset(call);
  }
  call.throw_if_failed();
  const base::Nanoseconds own = base::now();
  co_return profile::ClockReading{own, own + offset};
}

}  // namespace weft::mpi
