// How one rank of a node gathers what all are doing, and how each answers.
//
// Rank states come first and stacks after them: naming a stack can be slow, and taking one cuts
// short a sleep of the program's, which must not change what the report says.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "base/os/local_socket.hpp"
#include "diag/hang/node_status.hpp"
#include "diag/hang/report.hpp"
#include "diag/hang/report_signal_handler.hpp"
#include "diag/hang/wait_tracker.hpp"

namespace weft::hang {

// One rank's part in collecting snapshots, on its watchdog thread.
class SnapshotCollector : base::Immovable {
 public:
  struct Dependencies {
    WaitTracker& wait_tracker;
    const ReportSignalHandler& signals;
    const base::Doorbell& doorbell;
  };

  // `ranks` are those of the slots.
  SnapshotCollector(const NodeStatus& status, std::span<const int> ranks, std::size_t own_slot,
                    Dependencies dependencies);

  // Writes this rank's state and stack, if they are requested and not yet written.
  void answer_requests();

  // False if another request has only just been opened, as when every rank gets the same signal.
  bool open();

  // After open(). They do not wait long for a rank that does not answer.
  std::vector<ReportEntry> gather_rank_states();
  void gather_stacks(std::span<ReportEntry> report_entries);

 private:
  void request_from_all(std::atomic<SnapshotId> RankSlot::*written, base::Nanoseconds timeout);
  void write_rank_state(SnapshotId snapshot_id);
  void write_stack(SnapshotId snapshot_id);

  const NodeStatus& status_;
  std::span<const int> ranks_;
  RankSlot& slot_;
  SharedSnapshot& snapshot_;
  Dependencies dependencies_;
  SnapshotId own_snapshot_id_ = 0;
  Stack stack_;  // Taken with the latest rank state.
};

}  // namespace weft::hang
