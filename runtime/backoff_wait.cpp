#include "runtime/backoff_wait.hpp"

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>

#include "base/async/external_wait.hpp"
#include "base/cpu.hpp"

namespace weft::runtime {
namespace {

// So sleeping lengthens a wait by a sixteenth at most.
constexpr int wait_per_sleep_time = 16;
constexpr base::Nanoseconds longest_sleep_time = 2 * base::millisecond;

}  // namespace

base::WaitCallback backoff_wait(Engine& engine) {
  return [&progress = engine.progress(), start = base::now(),
          external_wait = std::make_shared<base::ExternalWait>(base::ExternalWait::other_job)] {
    progress.poll();
    const std::chrono::nanoseconds sleep_time{
        std::min((base::now() - start) / wait_per_sleep_time, longest_sleep_time)};
    progress.lock().without([sleep_time] { std::this_thread::sleep_for(sleep_time); });
  };
}

}  // namespace weft::runtime
