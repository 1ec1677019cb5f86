// Operations that have started and not yet ended, and the first failure among them.
#pragma once

#include <cstdint>
#include <utility>

#include "base/async/completion.hpp"
#include "base/async/first_error.hpp"
#include "base/async/scheduler.hpp"
#include "base/async/task.hpp"
#include "base/error.hpp"
#include "base/immovable.hpp"
#include "base/list.hpp"
#include "pml/progress/progress.hpp"

namespace weft::rma {

// The request of MPI_Rput or the like; null for an operation that has none.
using Request = base::Completion*;

inline void finish(Request request) {
  if (request != nullptr) {
    request->finish();
  }
}

// Destroy it only when it is empty, or its tasks have been abandoned.
class PendingOperations : base::Immovable {
 public:
  explicit PendingOperations(base::Scheduler& scheduler) : scheduler_{scheduler} {}

  // Runs the operation up to its first suspension. Its failure goes to its request if it has one.
  void start(base::Task<> operation, Request request = nullptr);

  bool empty() const { return running_.empty(); }

  // Waits for those that have started so far, but not for what other threads start meanwhile.
  void wait(pml::Progress& progress) const;

  void record(const base::Error& error) { failure_.record(error); }
  bool has_failure() const { return failure_.error() != nullptr; }
  base::FirstError take_failure() { return std::exchange(failure_, {}); }

 private:
  struct Entry : base::Link {
    std::uint64_t number = 0;
  };

  base::Task<> track(base::Task<> operation, Request request);

  base::Scheduler& scheduler_;
  base::List<Entry> running_;  // Oldest first.
  std::uint64_t started_ = 0;
  base::FirstError failure_;
};

}  // namespace weft::rma
