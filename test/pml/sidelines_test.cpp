// What sidelines cost a round of progress, and that none is overlooked.
#include "pml/sidelines.hpp"

#include <utility>
#include <vector>

#include "base/scheduler.hpp"
#include "pml/progress.hpp"
#include "support/catch.hpp"

namespace weft::pml {
namespace {

struct CountedSideline final : Sideline {
  bool attend() override {
    ++visits;
    return std::exchange(is_wanted, false);
  }

  int visits = 0;
  bool is_wanted = false;
};

struct ManySidelines {
  ManySidelines() {
    for (CountedSideline& sideline : sidelines) {
      progress.add(sideline);
    }
  }

  int visits_in(int rounds) {
    const Progress::Call call{progress};
    for (int round = 0; round < rounds; ++round) {
      progress.poll();
    }
    int visits = 0;
    for (CountedSideline& sideline : sidelines) {
      visits += std::exchange(sideline.visits, 0);
    }
    return visits;
  }

  base::Scheduler scheduler;
  Progress progress{scheduler, false};
  std::vector<CountedSideline> sidelines = std::vector<CountedSideline>(1000);
};

TEST_CASE("a round visits at most one of a thousand idle sidelines, even after all were wanted") {
  ManySidelines many;
  CHECK(many.visits_in(100) <= 100);

  for (CountedSideline& sideline : many.sidelines) {
    sideline.is_wanted = true;
  }
  many.visits_in(6000);
  for (const CountedSideline& sideline : many.sidelines) {
    REQUIRE(!sideline.is_wanted);
  }
  CHECK(many.visits_in(100) <= 100);
}

TEST_CASE("a sideline that is in use among idle ones is attended in every round") {
  ManySidelines many;
  CountedSideline& used = many.sidelines.back();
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
