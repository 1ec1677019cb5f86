// The shared memory in which the ranks of a node compare what they are waiting for.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "base/cpu.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/shared_segment.hpp"
#include "diag/hang/heartbeat.hpp"
#include "diag/hang/rank_state.hpp"

namespace weft::hang {

// A request for snapshots is identified by the time at which it was opened.
using SnapshotId = base::Nanoseconds;

// The memory starts as zeros, and has this header, then the RankSlots, then the SharedSnapshots.
struct alignas(base::false_sharing_range) NodeHeader {
  std::atomic<SnapshotId> rank_states_wanted;
  std::atomic<SnapshotId> stacks_wanted;
  std::atomic<bool> job_is_ending;

  std::atomic<base::Nanoseconds> latest_stall_report;
  std::atomic<int> stall_reports;
};

struct alignas(base::false_sharing_range) RankSlot {
  Heartbeat heartbeat;
  std::atomic<pid_t> pid;  // Not 0 once `doorbell` is set.
  base::SocketName doorbell;

  // The latest requests for which the rank has written its state and its stack.
  std::atomic<SnapshotId> state_written;
  std::atomic<SnapshotId> stack_written;
};

struct SharedSnapshot {
  RankState rank_state;
  FixedString<4096> stack;
};

class NodeStatus {
 public:
  static std::size_t bytes_for(std::size_t ranks) {
    return sizeof(NodeHeader) + ranks * (sizeof(RankSlot) + sizeof(SharedSnapshot));
  }

  NodeStatus(base::Mapping memory, std::size_t ranks) : memory_{std::move(memory)}, ranks_{ranks} {}

  NodeHeader& header() const { return *reinterpret_cast<NodeHeader*>(memory_.data()); }

  std::span<RankSlot> slots() const {
    return {reinterpret_cast<RankSlot*>(memory_.data() + sizeof(NodeHeader)), ranks_};
  }

  std::span<SharedSnapshot> snapshots() const {
    return {reinterpret_cast<SharedSnapshot*>(slots().data() + ranks_), ranks_};
  }

  std::vector<HeartbeatSample> scan() const {
    std::vector<HeartbeatSample> heartbeat_samples;
    heartbeat_samples.reserve(ranks_);
    for (const RankSlot& slot : slots()) {
      heartbeat_samples.push_back(sample_heartbeat(slot.heartbeat));
    }
    return heartbeat_samples;
  }

 private:
  base::Mapping memory_;
  std::size_t ranks_;
};

}  // namespace weft::hang
