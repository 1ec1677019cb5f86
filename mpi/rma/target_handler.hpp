// Executes the commands that origins send by message: the target's half of wire.hpp.
#pragma once

#include "base/immovable.hpp"
#include "mpi/rma/control.hpp"
#include "mpi/rma/local_regions.hpp"
#include "mpi/rma/pending_operations.hpp"
#include "pml/context.hpp"
#include "pml/progress/progress.hpp"

namespace weft::rma {

// Its tasks last as long as the window, so the progress thread runs them while the program
// computes. Each origin has a task of its own, so an origin that waits for a lock blocks no other.
class TargetHandler : base::Immovable {
 public:
  TargetHandler(pml::Context& context, const LocalRegions& local_regions, Control& control);

  // Call it once every origin has sent Opcode::close.
  void stop(pml::Progress& progress);

 private:
  base::Task<> accept_origins();
  base::Task<> serve(pml::Rank origin);

  pml::Context& context_;
  const LocalRegions& local_regions_;
  Control& control_;
  pml::Receive open_receive_;
  PendingOperations tasks_;
};

}  // namespace weft::rma
