#include "runtime/dozing.hpp"

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>

#include "base/cpu.hpp"
#include "base/excuse.hpp"

namespace weft::runtime {
namespace {

// So dozing makes a wait longer by a sixteenth at most.
constexpr int wait_per_nap = 16;
constexpr base::Nanoseconds longest_nap = 2 * base::millisecond;

}  // namespace

base::Pause dozing(Engine& engine) {
  return [&progress = engine.progress(), start = base::now(),
          excuse = std::make_shared<base::Excuse>(base::Excuse::other_job)] {
    progress.poll();
    const std::chrono::nanoseconds nap{std::min((base::now() - start) / wait_per_nap, longest_nap)};
    progress.lock().without([nap] { std::this_thread::sleep_for(nap); });
  };
}

}  // namespace weft::runtime
