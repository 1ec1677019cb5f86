// The signal that asks for a report, which also serves to take the stack of a rank that computes.
#pragma once

#include <sys/types.h>

#include "base/cpu.hpp"
#include "base/immovable.hpp"
#include "base/os/descriptor.hpp"
#include "diag/hang/stack.hpp"

namespace weft::hang {

// Installs a handler for its lifetime, unless the program has one. A process has one at a time.
// Construct it on the thread that starts MPI, and use it on a thread that blocks all signals.
class ReportSignalHandler : base::Immovable {
 public:
  ReportSignalHandler();
  ~ReportSignalHandler();

  // From now on, the signal comes to the calling thread, whichever thread it was sent to.
  void listen();

  // Readable once the signal has come.
  int descriptor() const { return signals_.number(); }
  bool take_signal();

  // The stack of the thread that started MPI; empty if that does not take the signal in time.
  Stack interrupt_program(base::Nanoseconds timeout) const;

 private:
  base::Descriptor signals_;
  pid_t program_thread_;
};

}  // namespace weft::hang
