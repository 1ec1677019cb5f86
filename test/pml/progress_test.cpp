// The progress loop and the progress thread.
#include "pml/progress/progress.hpp"

#include <chrono>
#include <future>
#include <thread>

#include "base/async/scheduler.hpp"
#include "base/async/task.hpp"
#include "support/catch.hpp"

namespace weft::pml {
namespace {

base::Task<> announce_when(const bool& is_due, std::promise<void>& announcement) {
  co_await base::until([&] { return is_due; });
  announcement.set_value();
}

// As when an enqueued call has put a wait on its stream, and then blocks in CUDA behind a cudaFree.
TEST_CASE("request_spin wakes a progress thread that cannot spin, for a call that then blocks") {
  using namespace std::chrono_literals;
  base::Scheduler scheduler;
  Progress progress{scheduler, true};
  progress.set_cores_are_shared(true);
  {
    const Progress::EngineGuard engine_guard{progress};
    REQUIRE(progress.start_progress_thread());
  }
  std::this_thread::sleep_for(300ms);

  bool is_due = false;
  std::promise<void> announcement;
  const std::future<void> announced = announcement.get_future();
  const Progress::EngineGuard engine_guard{progress};
  progress.request_spin();
  scheduler.detach(announce_when(is_due, announcement));
  is_due = true;
  CHECK(progress.lock().without([&] { return announced.wait_for(10s); }) ==
        std::future_status::ready);
  progress.poll();
}

// On a loaded machine each round may take a time slice, and the watchdog does not wait for many.
TEST_CASE("a rank that has long polled in vain answers a snapshot request in its next round") {
  base::Scheduler scheduler;
  Progress progress{scheduler, false};
  progress.set_cores_are_shared(true);
  const Progress::EngineGuard engine_guard{progress, "MPI_Test"};
  for (int round = 0; round < 100; ++round) {
    progress.poll();
  }
  auto snapshot = std::async(std::launch::async, [&] {
    return progress.wait_tracker().request_snapshot(10 * base::second);
  });
  while (!progress.wait_tracker().is_snapshot_requested()) {
    std::this_thread::yield();
  }
  progress.poll();
  CHECK(snapshot.get()->rank_state.is_stuck);
}

}  // namespace
}  // namespace weft::pml
