// The thread that watches a rank for hangs, and reports them. It never takes the engine's lock.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/config/settings.hpp"
#include "base/immovable.hpp"
#include "base/os/shared_segment.hpp"
#include "diag/hang/hang_classifier.hpp"
#include "diag/hang/node_status.hpp"
#include "diag/hang/report_signal_handler.hpp"
#include "diag/hang/snapshot_collector.hpp"
#include "diag/hang/wait_tracker.hpp"

namespace weft::hang {

// This rank among those that share memory with it.
struct LocalRanks {
  std::string host;
  std::vector<int> ranks;  // Sorted.
  int own_rank = 0;
  int job_size = 0;

  // A NodeStatus for at least these ranks, and the same for all of them. A single rank needs none.
  std::optional<base::SegmentKey> status;
};

// Destroy it while no thread is in a round of progress.
class Watchdog : base::Immovable {
 public:
  // `end_job` takes an exit code, and is called on the watchdog thread.
  Watchdog(const base::Settings& settings, WaitTracker& wait_tracker, LocalRanks local_ranks,
           std::function<void(int)> end_job);
  ~Watchdog();

 private:
  void run() noexcept;
  void attach_to_slot();
  void poll_until_stopped();
  bool is_time_for_report();
  void act_on(HangKind kind);
  void report_stall();
  void report_and_end(std::string_view finding, int exit_code);
  void report_with_stacks(std::string_view headline);

  bool is_whole_job() const { return std::ssize(local_ranks_.ranks) == local_ranks_.job_size; }

  const base::Settings& settings_;
  WaitTracker& wait_tracker_;
  LocalRanks local_ranks_;
  std::function<void(int)> end_job_;
  double report_at_;  // 0 once it has passed.
  ReportSignalHandler signals_;
  base::Doorbell doorbell_;

  // The thread makes these, since attaching the memory waits for its owner.
  std::optional<NodeStatus> status_;
  std::optional<SnapshotCollector> collector_;
  std::optional<HangClassifier> classifier_;

  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace weft::hang
