#include "diag/hang/hang_classifier.hpp"

#include "base/async/external_wait.hpp"
#include "diag/hang/wait_tracker.hpp"
#include "support/catch.hpp"

namespace weft::hang {
namespace {

// Two ranks of a job with other nodes, of which the first is classified in ticks of one second.
class TwoRanks {
 public:
  explicit TwoRanks(const base::Settings& settings) : classifier_{settings, status_, 0, false} {}

  Heartbeat& own() const { return status_.slots()[0].heartbeat; }
  Heartbeat& other() const { return status_.slots()[1].heartbeat; }

  // The ticks until a hang is found, or 0 if none is in three hours.
  int ticks_until(HangKind expected) {
    for (int ticks = 0; ticks < 3 * 3600; ++ticks) {
      own().count += is_running ? 1 : 0;
      if (const auto kind = classifier_.tick(now_ += base::second)) {
        CHECK(*kind == expected);
        classifier_.note_stall_report(now_);
        return ticks;
      }
    }
    return 0;
  }

  bool is_running = true;

 private:
  NodeStatus status_{base::Mapping::anonymous(NodeStatus::bytes_for(2)), 2};
  HangClassifier classifier_;
  base::Nanoseconds now_ = 0;
};

TEST_CASE("a stall is reported once, and a later one only if it lasts four times as long") {
  TwoRanks ranks{base::Settings::defaults()};
  ranks.other().stuck_for = 1000 * base::second;
  ranks.own().idle_epoch = {1, 0};
  CHECK(ranks.ticks_until(HangKind::stall) == 60);
  CHECK(ranks.ticks_until(HangKind::stall) == 0);
  ranks.own().idle_epoch = {2, 0};
  CHECK(ranks.ticks_until(HangKind::stall) == 240);
}

TEST_CASE("a wait for a rank that computes or polls has ten times as long") {
  TwoRanks ranks{base::Settings::defaults()};
  if (GENERATE(false, true)) {
    ranks.other().stuck_for = 1000 * base::second;
    ranks.other().idle_epoch = {1, polling};
  }
  ranks.own().idle_epoch = {1, 0};
  CHECK(ranks.ticks_until(HangKind::stall) == 600);
}

TEST_CASE("the time-out counts only the time in which the rank runs and waits") {
  base::Settings settings = base::Settings::defaults();
  settings.hang_timeout = 30;
  TwoRanks ranks{settings};
  ranks.own().idle_epoch = {1, 0};
  ranks.is_running = false;
  CHECK(ranks.ticks_until(HangKind::time_out) == 0);
  ranks.is_running = true;
  CHECK(ranks.ticks_until(HangKind::time_out) == 29);
}

TEST_CASE("an external wait shows in the heartbeat for as long as it is held") {
  const base::Scheduler scheduler;
  WaitTracker wait_tracker{scheduler};
  Heartbeat heartbeat;
  wait_tracker.set_heartbeat(&heartbeat);
  const auto wait_flags = [&] {
    wait_tracker.publish_heartbeat(false, true);
    return sample_heartbeat(heartbeat).idle_epoch.wait_flags;
  };
  {
    const base::ExternalWait heartbeat_sample{base::ExternalWait::file_work};
    CHECK(wait_flags() == file_work);
    const base::ExternalWait connected{base::ExternalWait::other_job};
    CHECK(wait_flags() == (file_work | other_job));
  }
  CHECK(wait_flags() == 0);
}

}  // namespace
}  // namespace weft::hang
