// Counts the collectives that this rank enters, so that a report can name the ranks that lag.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>

#include "base/immovable.hpp"
#include "base/list.hpp"
#include "diag/hang/rank_state.hpp"
#include "diag/hang/wait_description.hpp"

namespace weft::hang {

class CollectiveCounters;

// One communicator's counts. The holder of the engine's lock writes them, and any thread reads
// them.
class CommCounter : public base::Link {
 public:
  // `label` names the communicator for people, and runs under the engine's lock.
  CommCounter(CollectiveCounters& collective_counters, CommunicatorId id,
              std::function<std::string()> label);
  ~CommCounter();

  Collective enter(const char* call, bool blocking) {
    std::atomic<std::uint64_t>& count = blocking ? blocking_ : others_;
    const std::uint64_t number = count.load(std::memory_order_relaxed) + 1;
    count.store(number, std::memory_order_relaxed);
    if (blocking) {
      latest_blocking_.store(call, std::memory_order_relaxed);
    }
    return {id_, number, blocking, call};
  }

  CommunicatorId id() const { return id_; }

 private:
  friend class CollectiveCounters;

  CommCounts counts() const;

  CollectiveCounters& collective_counters_;
  CommunicatorId id_;
  std::function<std::string()> label_;
  std::atomic<std::uint64_t> blocking_{0};
  std::atomic<std::uint64_t> others_{0};
  std::atomic<const char*> latest_blocking_{""};
};

class CollectiveCounters : base::Immovable {
 public:
  // "collective 5 on MPI_COMM_WORLD". Call it under the engine's lock.
  std::string title_of(const Collective& collective) const;

  // Any thread may call it.
  void copy_into(RankState& rank_state) const;

 private:
  friend class CommCounter;

  mutable std::mutex mutex_;
  base::List<CommCounter> open_;

  // A rank that skips a collective often goes on to free the communicator, or to MPI_Finalize.
  std::deque<CommCounts> lately_closed_;
};

}  // namespace weft::hang
