// The file pointer that all ranks share: a counter that rank 0 keeps.
//
// The ranks on its node add to it in shared memory. The others ask by message, and only if there
// are any does rank 0 run a task to answer them, which the helper thread serves while it computes.
#pragma once

#include <atomic>
#include <optional>

#include "base/completion.hpp"
#include "base/immovable.hpp"
#include "base/shared_segment.hpp"
#include "base/task.hpp"
#include "io/footprint.hpp"
#include "pml/request.hpp"
#include "runtime/communicator.hpp"

namespace weft::io {

class SharedPointer : base::Immovable {
 public:
  static constexpr pml::Rank keeper = 0;

  // Collective, and waits. The communicator carries no other messages with tags of the users' kind.
  explicit SharedPointer(runtime::Communicator& communicator);

  // Returns the old position. A rank's calls take effect in the order in which they start.
  base::Task<Offset> advance(Offset etypes);

  // For the keeper, while no rank uses the pointer.
  Offset get() const { return counter_->load(); }
  void set(Offset position) { counter_->store(position); }

  // Call it once no rank will use the pointer again. It waits.
  void close();

 private:
  // Whether it shares memory with the keeper, if we are the keeper or that rank.
  bool is_near(pml::Rank other) const;

  void share_counter();
  void map_counter(base::Mapping mapping);
  base::Task<> answer_questions();

  runtime::Communicator& communicator_;
  base::SegmentKey key_;  // Without bytes if there is no segment.
  std::optional<base::SharedSegment> segment_;
  base::Mapping mapping_;
  std::atomic<Offset> own_counter_{0};
  std::atomic<Offset>* counter_ = nullptr;  // Null until it is mapped, and on other nodes.

  bool answering_ = false;
  pml::Receive question_;
  base::Completion stopped_answering_;
};

}  // namespace weft::io
