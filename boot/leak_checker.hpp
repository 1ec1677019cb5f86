// Keeps PMIx's own leaks out of the report of a program that runs under LeakSanitizer, where they
// would fail a correct job. In any other program all of this does nothing.
#pragma once

#include "base/immovable.hpp"

namespace weft::boot {

// What any thread allocates while a LeaksIgnored exists is never reported. PMIx_Init starts a
// thread, which leaks before it can be given a callback.
class LeaksIgnored : base::Immovable {
 public:
  LeaksIgnored();
  ~LeaksIgnored();
};

// For the rest of the calling thread's life.
void ignore_leaks_of_this_thread();

}  // namespace weft::boot
