// Marks that a program's stream may be blocked on a wait that only Weft's progress can end.
//
// Freeing, unpinning and unmapping all wait for the whole device, and so does the default stream.
// Done with the engine's lock, they would keep progress from ever releasing that stream. So
// Context::defer_free() holds them back meanwhile.
#pragma once

#include "base/immovable.hpp"

namespace weft::gpu {

// Make, destroy and ask under the engine's lock. It concerns the whole process.
class PendingStreamWait : base::Immovable {
 public:
  // Marks a transfer that a stream has yet to wait for. Work that begins now may still be
  // under way when it does.
  class Upcoming : base::Immovable {
   public:
    Upcoming();
    ~Upcoming();
  };

  PendingStreamWait();
  ~PendingStreamWait();

  static bool exists();
  static bool exists_or_upcoming();
};

}  // namespace weft::gpu
