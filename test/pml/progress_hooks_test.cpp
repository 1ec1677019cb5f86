// What hooks cost a round of progress, and that none is overlooked.
#include "pml/progress/progress_hooks.hpp"

#include <utility>
#include <vector>

#include "base/async/scheduler.hpp"
#include "pml/progress/progress.hpp"
#include "support/catch.hpp"

namespace weft::pml {
namespace {

struct CountedHook final : ProgressHook {
  bool poll() override {
    ++visits;
    return std::exchange(is_wanted, false);
  }

  int visits = 0;
  bool is_wanted = false;
};

struct ManyHooks {
  ManyHooks() {
    for (CountedHook& hook : hooks) {
      progress.add(hook);
    }
  }

  int visits_in(int rounds) {
    const Progress::EngineGuard engine_guard{progress};
    for (int round = 0; round < rounds; ++round) {
      progress.poll();
    }
    int visits = 0;
    for (CountedHook& hook : hooks) {
      visits += std::exchange(hook.visits, 0);
    }
    return visits;
  }

  base::Scheduler scheduler;
  Progress progress{scheduler, false};
  std::vector<CountedHook> hooks = std::vector<CountedHook>(1000);
};

TEST_CASE("a round visits at most one of a thousand idle hooks, even after all had work") {
  ManyHooks many;
  CHECK(many.visits_in(100) <= 100);

  for (CountedHook& hook : many.hooks) {
    hook.is_wanted = true;
  }
  many.visits_in(6000);
  for (const CountedHook& hook : many.hooks) {
    REQUIRE(!hook.is_wanted);
  }
  CHECK(many.visits_in(100) <= 100);
}

TEST_CASE("a hook that is in use among idle ones is polled in every round") {
  ManyHooks many;
  CountedHook& used = many.hooks.back();
  used.is_wanted = true;
  many.visits_in(4000);
  for (int use = 0; use < 50; ++use) {
    used.is_wanted = true;
    many.visits_in(1);
    REQUIRE(!used.is_wanted);
    many.visits_in(100);
  }
}

}  // namespace
}  // namespace weft::pml
