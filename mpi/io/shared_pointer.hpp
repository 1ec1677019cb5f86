// The file pointer that all ranks share: a counter that rank 0 owns.
//
// The ranks on its node add to it in shared memory. Any others send requests, and only then does
// rank 0 run a task to answer them, which the progress thread runs while rank 0 computes.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/async/completion.hpp"
#include "base/async/scheduler.hpp"
#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "base/os/shared_segment.hpp"
#include "mpi/io/counter_pool.hpp"
#include "mpi/io/file_extents.hpp"
#include "pml/context.hpp"
#include "pml/request.hpp"

namespace weft::io {

class SharedPointer : base::Immovable {
 public:
  static constexpr pml::Rank owner = 0;

  // Whether a rank shares memory with this rank. One of the two is the owner.
  using IsNear = std::function<bool(pml::Rank)>;

  // The context carries no other messages with tags of the users' kind.
  SharedPointer(pml::Context& context, CounterPool& pool, IsNear is_near);
  ~SharedPointer();

  // Every rank opens its pointer with the owner's key before any use.
  const CounterPool::Key& key() const { return key_; }
  void open(const CounterPool::Key& owners_key, base::Scheduler& scheduler);

  // Returns the old position. A rank's calls take effect in the order in which they start.
  base::Task<Offset> advance(Offset bytes) { return perform({Opcode::advance, bytes}); }

  // Whether this rank is the first to ask about a failure. All ranks number those alike, from 1.
  base::Task<bool> is_first_to_report(std::int64_t failure);

  // For the owner, while no rank uses the pointer.
  Offset get() const { return counters_->position.load(); }
  void set(Offset position) { counters_->position.store(position); }

  // Call it once no rank will use the pointer again.
  base::Task<> close();

 private:
  enum class Opcode : std::int64_t { advance, report };

  struct PointerRequest {
    Opcode opcode;
    std::int64_t operand;
  };

  void share_counter();
  base::Task<std::int64_t> perform(PointerRequest request);
  std::int64_t answer(PointerRequest request);
  base::Task<> answer_requests();

  pml::Context& context_;
  CounterPool& pool_;
  IsNear is_near_;
  std::optional<CounterPool::Slot> slot_;  // The owner's, if it shares the counters.
  CounterPool::Key key_;                   // Its segment has no bytes if they are not shared.
  base::Mapping mapping_;
  FileCounters own_counters_;
  FileCounters* counters_ = nullptr;  // Null until they are mapped, and on other nodes.

  bool answering_ = false;
  pml::Receive request_;
  base::Completion stopped_answering_;
};

}  // namespace weft::io
