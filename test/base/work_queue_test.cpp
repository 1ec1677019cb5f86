#include "base/os/work_queue.hpp"

#include <future>
#include <vector>

#include "support/catch.hpp"

namespace weft::base {
namespace {

TEST_CASE("a work queue is busy until blocked work ends, and then runs the rest in order") {
  std::promise<void> unblocked;
  const std::future<void> release = unblocked.get_future();
  std::vector<int> order;
  WorkQueue queue;
  queue.start_thread("test");
  queue.add([&] { release.wait(); });
  queue.add([&] { order.push_back(1); });
  queue.add([&] { order.push_back(2); });
  queue.wait_until_idle(millisecond);
  CHECK(queue.is_busy());

  unblocked.set_value();
  queue.wait_until_idle();
  CHECK_FALSE(queue.is_busy());
  CHECK(order == std::vector{1, 2});
}

}  // namespace
}  // namespace weft::base
