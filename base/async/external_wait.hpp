// Marks that a wait may yet be ended by something other than this job's ranks. While any rank holds
// an ExternalWait, no deadlock is proved.
#pragma once

#include <array>
#include <atomic>

#include "base/immovable.hpp"

namespace weft::base {

// Any thread may make or destroy one. Destroy it only once the outcome is there for the next round
// of progress to find.
class ExternalWait : Immovable {
 public:
  enum Reason {
    file_work,            // Another thread, or the OS, is reading or writing.
    other_job,            // Another job is connected, or awaited.
    generalized_request,  // The program itself will complete it.
    reasons
  };

  explicit ExternalWait(Reason reason) : reason_{reason} { ++held[reason_]; }
  ~ExternalWait() { --held[reason_]; }

  static bool is_held(Reason reason) { return held[reason] != 0; }

 private:
  // The counts are the process's, since a connection to another job can outlast an engine.
  static inline std::array<std::atomic<int>, reasons> held{};

  Reason reason_;
};

}  // namespace weft::base
