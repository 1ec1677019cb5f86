// The thread that watches a rank for hangs, and reports them. It never takes the engine's lock.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/immovable.hpp"
#include "base/settings.hpp"
#include "base/shared_segment.hpp"
#include "hang/inquiry.hpp"
#include "hang/judge.hpp"
#include "hang/lookout.hpp"
#include "hang/node_status.hpp"
#include "hang/signal_box.hpp"

namespace weft::hang {

// This rank among those that share memory with it.
struct Neighbourhood {
  std::string host;
  std::vector<int> ranks;  // Sorted.
  int own_rank = 0;
  int job_size = 0;

  // A NodeStatus for at least these ranks, and the same for all of them. A single rank needs none.
  std::optional<base::SegmentKey> status;
};

// Destroy it while no thread is in a round of progress.
class Watch : base::Immovable {
 public:
  // `end_job` takes an exit code, and is called on the watch's thread.
  Watch(const base::Settings& settings, Lookout& lookout, Neighbourhood around,
        std::function<void(int)> end_job);
  ~Watch();

 private:
  void run() noexcept;
  void take_seat();
  void keep_watch();
  bool is_time_for_report();
  void act_on(Verdict verdict);
  void report_stall();
  void report_and_end(std::string_view finding, int exit_code);
  void report_with_stacks(std::string_view headline);

  bool is_whole_job() const { return std::ssize(around_.ranks) == around_.job_size; }

  const base::Settings& settings_;
  Lookout& lookout_;
  Neighbourhood around_;
  std::function<void(int)> end_job_;
  double report_at_;  // 0 once it has passed.
  SignalBox signals_;
  Bell bell_;

  // The thread makes these, since attaching the memory waits for its owner.
  std::optional<NodeStatus> status_;
  std::optional<Inquirer> inquirer_;
  std::optional<Judge> judge_;

  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace weft::hang
