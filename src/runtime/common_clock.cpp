#include "runtime/common_clock.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "coll/values.hpp"
#include "pml/messenger.hpp"

namespace weft::runtime {
namespace {

constexpr pml::Rank timekeeper = 0;

// The first pays for connecting, and any may be interrupted.
constexpr int clock_round_trips = 16;

base::Task<> tell_the_time(coll::Call& call) {
  base::Nanoseconds time = 0;
  const datatype::Buffer answer = coll::buffer_of(time);
  for (pml::Rank rank = 1; rank < call.size(); ++rank) {
    for (int trip = 0; trip < clock_round_trips; ++trip) {
      co_await call.signal(coll::nobody, rank);
      time = base::now();
      co_await call.send(answer, rank);
    }
  }
}

// Each answer was given between the question and its own arrival, which bounds the clocks' offset.
base::Task<base::Nanoseconds> ask_for_offset(coll::Call& call) {
  base::Nanoseconds least = std::numeric_limits<base::Nanoseconds>::min();
  base::Nanoseconds most = std::numeric_limits<base::Nanoseconds>::max();
  base::Nanoseconds time = 0;
  const datatype::Buffer answer = coll::buffer_of(time);
  for (int trip = 0; trip < clock_round_trips; ++trip) {
    const base::Nanoseconds asked = base::now();
    co_await call.signal(timekeeper, coll::nobody);
    co_await call.receive(answer, timekeeper);
    least = std::max(least, time - base::now());
    most = std::min(most, time - asked);
  }
  // Even on one node, a container may have a clock of its own.
  const pml::Context& context = call.team().context();
  const bool on_same_node =
      context.messenger().directory().shares_memory_with(context.members()[timekeeper].peer);
  if (on_same_node && least <= 0 && most >= 0) {
    co_return 0;
  }
  co_return std::midpoint(least, most);
}

}  // namespace

base::Task<profile::ClockReading> read_common_clock(coll::Call call) {
  base::Nanoseconds offset = 0;
  if (call.rank() == timekeeper) {
    co_await tell_the_time(call);
  } else {
    offset = co_await ask_for_offset(call);
  }
  call.throw_if_failed();
  const base::Nanoseconds own = base::now();
  co_return profile::ClockReading{own, own + offset};
}

}  // namespace weft::runtime
