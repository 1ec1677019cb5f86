#include "hang/judge.hpp"

#include "base/excuse.hpp"
#include "hang/lookout.hpp"
#include "support/catch.hpp"

namespace weft::hang {
namespace {

// Two ranks of a job with other nodes, of which the first is judged in ticks of one second.
class TwoRanks {
 public:
  explicit TwoRanks(const base::Settings& settings) : judge_{settings, status_, 0, false} {}

  Pulse& own() const { return status_.seats()[0].pulse; }
  Pulse& other() const { return status_.seats()[1].pulse; }

  // The ticks until a verdict, or 0 if none comes in three hours.
  int ticks_until(Verdict expected) {
    for (int ticks = 0; ticks < 3 * 3600; ++ticks) {
      own().beats += is_running ? 1 : 0;
      if (const auto verdict = judge_.tick(now_ += base::second)) {
        CHECK(*verdict == expected);
        judge_.note_stall_report(now_);
        return ticks;
      }
    }
    return 0;
  }

  bool is_running = true;

 private:
  NodeStatus status_{base::Mapping::anonymous(NodeStatus::bytes_for(2)), 2};
  Judge judge_;
  base::Nanoseconds now_ = 0;
};

TEST_CASE("a stall is reported once, and a later one only if it lasts four times as long") {
  TwoRanks ranks{base::Settings::defaults()};
  ranks.other().stuck_for = 1000 * base::second;
  ranks.own().spell = {1, 0};
  CHECK(ranks.ticks_until(Verdict::stall) == 60);
  CHECK(ranks.ticks_until(Verdict::stall) == 0);
  ranks.own().spell = {2, 0};
  CHECK(ranks.ticks_until(Verdict::stall) == 240);
}

TEST_CASE("a wait for a rank that computes or polls has ten times as long") {
  TwoRanks ranks{base::Settings::defaults()};
  if (GENERATE(false, true)) {
    ranks.other().stuck_for = 1000 * base::second;
    ranks.other().spell = {1, polling};
  }
  ranks.own().spell = {1, 0};
  CHECK(ranks.ticks_until(Verdict::stall) == 600);
}

TEST_CASE("the time-out counts only the time in which the rank runs and waits") {
  base::Settings settings = base::Settings::defaults();
  settings.hang_timeout = 30;
  TwoRanks ranks{settings};
  ranks.own().spell = {1, 0};
  ranks.is_running = false;
  CHECK(ranks.ticks_until(Verdict::time_out) == 0);
  ranks.is_running = true;
  CHECK(ranks.ticks_until(Verdict::time_out) == 29);
}

TEST_CASE("an excuse shows in the pulse for as long as it is held") {
  const base::Scheduler scheduler;
  Lookout lookout{scheduler};
  Pulse pulse;
  lookout.show_in(&pulse);
  const auto traits = [&] {
    lookout.look(false, true);
    return take_reading(pulse).spell.traits;
  };
  {
    const base::Excuse reading{base::Excuse::file_work};
    CHECK(traits() == file_work);
    const base::Excuse connected{base::Excuse::other_job};
    CHECK(traits() == (file_work | other_job));
  }
  CHECK(traits() == 0);
}

}  // namespace
}  // namespace weft::hang
