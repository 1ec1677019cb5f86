// Does for origins what they cannot do themselves: the target's half of wire.hpp.
#pragma once

#include "base/immovable.hpp"
#include "pml/context.hpp"
#include "pml/progress.hpp"
#include "rma/backlog.hpp"
#include "rma/control.hpp"
#include "rma/exposure.hpp"

namespace weft::rma {

// Its tasks last as long as the window, so the helper thread runs them while the program computes.
// Each origin has a task of its own, and one that waits for a lock holds up no other.
class Server : base::Immovable {
 public:
  Server(pml::Context& context, const Exposure& exposure, Control& control);

  // Call it once every origin has said goodbye.
  void stop(pml::Progress& progress);

 private:
  base::Task<> greet_origins();
  base::Task<> serve(pml::Rank origin);

  pml::Context& context_;
  const Exposure& exposure_;
  Control& control_;
  pml::Receive greeting_;
  Backlog tasks_;
};

}  // namespace weft::rma
