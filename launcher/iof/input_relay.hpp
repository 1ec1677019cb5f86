// Standard input for prterun. PRRTE 3.0 reads up to 8 KiB at a time, and its daemons silently drop
// any chunk over 4 KiB, so a rank 0 on another host needs its input to come in smaller reads.
#pragma once

#include "base/os/descriptor.hpp"

namespace weft::launcher {

class InputRelay {
 public:
  InputRelay();

  // What prterun is to read.
  int child_input() const;

  // Call it once prterun has started. A thread then copies until the input ends or prterun does.
  void start() &&;

 private:
  // The ends of a socket that keeps the bounds of packets. Neither is open for a terminal, which
  // holds at most 4 KiB, and which prterun knows not to read from the background.
  base::Descriptor reader_;
  base::Descriptor writer_;
};

}  // namespace weft::launcher
