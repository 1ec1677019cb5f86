#include "diag/hang/watchdog.hpp"

#include "base/async/scheduler.hpp"
#include "support/standard_error.hpp"

namespace weft::hang {
namespace {

// The owner of the memory withdraws it a moment before its server stops.
TEST_CASE("a watchdog whose thread starts while the node's first rank is ending says nothing") {
  base::DescriptorServer server;
  const base::SegmentKey withdrawn = base::SharedSegment{server, NodeStatus::bytes_for(2)}.key();
  const base::Settings settings;
  const base::Scheduler scheduler;
  WaitTracker wait_tracker{scheduler};
  const LocalRanks around{.ranks = {0, 1}, .own_rank = 1, .job_size = 2, .status = withdrawn};

  const std::string printed = test::printed_during([&] {
    const Watchdog watchdog{settings, wait_tracker, around, [](int /*code*/) {}};
  });
  CHECK(printed.empty());
}

}  // namespace
}  // namespace weft::hang
