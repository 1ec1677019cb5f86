#include "diag/hang/snapshot_collector.hpp"

#include <unistd.h>

#include <fstream>
#include <string>

#include "base/os/report_signal.hpp"
#include "base/text.hpp"

namespace weft::hang {
namespace {

// A rank that has not been seen stuck is most likely computing, and will not answer at all.
constexpr base::Nanoseconds busy_rank_timeout = 250 * base::millisecond;
constexpr base::Nanoseconds stuck_rank_timeout = 750 * base::millisecond;

constexpr base::Nanoseconds time_between_snapshots = 2 * base::time_for_rank_states;

bool is_stopped(pid_t process) {
  std::string line;
  getline(std::ifstream{base::format("/proc/{}/stat", process)}, line);
  const std::string_view after_name = std::string_view{line}.substr(line.rfind(')') + 1);
  return after_name.starts_with(" T") || after_name.starts_with(" t");
}

}  // namespace

SnapshotCollector::SnapshotCollector(const NodeStatus& status, std::span<const int> ranks,
                                     std::size_t own_slot, Dependencies dependencies)
    : status_{status},
      ranks_{ranks},
      slot_{status.slots()[own_slot]},
      snapshot_{status.snapshots()[own_slot]},
      dependencies_{dependencies} {
  slot_.doorbell = dependencies_.doorbell.name();
  slot_.pid = getpid();
}

void SnapshotCollector::answer_requests() {
  const SnapshotId snapshot_id = status_.header().rank_states_wanted;
  // A rank that was stopped finds a request that is long over.
  if (base::now() - snapshot_id > base::time_for_report) {
    return;
  }
  if (slot_.state_written != snapshot_id) {
    write_rank_state(snapshot_id);
  }
  if (status_.header().stacks_wanted == snapshot_id && slot_.stack_written != snapshot_id) {
    write_stack(snapshot_id);
  }
}

void SnapshotCollector::write_rank_state(SnapshotId snapshot_id) {
  const auto snapshot = dependencies_.wait_tracker.request_snapshot(
      slot_.heartbeat.stuck_for != 0 ? stuck_rank_timeout : busy_rank_timeout);
  snapshot_.rank_state = snapshot->rank_state;
  stack_ = snapshot->stack;
  slot_.state_written = snapshot_id;
}

void SnapshotCollector::write_stack(SnapshotId snapshot_id) {
  if (stack_.empty()) {
    stack_ = dependencies_.signals.interrupt_program(stuck_rank_timeout);
  }
  snapshot_.stack = {stack_.to_text()};
  slot_.stack_written = snapshot_id;
}

bool SnapshotCollector::open() {
  std::atomic<SnapshotId>& wanted = status_.header().rank_states_wanted;
  SnapshotId latest = wanted;
  own_snapshot_id_ = base::now();
  return own_snapshot_id_ - latest >= time_between_snapshots && !status_.header().job_is_ending &&
         wanted.compare_exchange_strong(latest, own_snapshot_id_);
}

std::vector<ReportEntry> SnapshotCollector::gather_rank_states() {
  request_from_all(&RankSlot::state_written, base::time_for_rank_states);
  std::vector<ReportEntry> report_entries;
  for (std::size_t index = 0; index < ranks_.size(); ++index) {
    const RankSlot& slot = status_.slots()[index];
    ReportEntry& report_entry = report_entries.emplace_back(ReportEntry{.rank = ranks_[index]});
    if (slot.state_written >= own_snapshot_id_) {
      report_entry.rank_state = &status_.snapshots()[index].rank_state;
    } else {
      report_entry.is_stopped = is_stopped(slot.pid);
    }
  }
  return report_entries;
}

void SnapshotCollector::gather_stacks(std::span<ReportEntry> report_entries) {
  status_.header().stacks_wanted = own_snapshot_id_;
  request_from_all(&RankSlot::stack_written, base::time_for_stacks);
  for (std::size_t index = 0; index < report_entries.size(); ++index) {
    if (status_.slots()[index].stack_written >= own_snapshot_id_) {
      report_entries[index].stack = status_.snapshots()[index].stack.view();
    }
  }
}

void SnapshotCollector::request_from_all(std::atomic<SnapshotId> RankSlot::*written,
                                         base::Nanoseconds timeout) {
  constexpr useconds_t pause = 5000;
  const base::Nanoseconds limit = base::now() + timeout;
  for (const RankSlot& slot : status_.slots()) {
    if (slot.pid != 0) {
      dependencies_.doorbell.ring(slot.doorbell);
    }
  }
  answer_requests();
  for (const RankSlot& slot : status_.slots()) {
    while (slot.*written < own_snapshot_id_ && base::now() < limit && !is_stopped(slot.pid)) {
      usleep(pause);
    }
  }
}

}  // namespace weft::hang
