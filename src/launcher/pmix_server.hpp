// The PMIx server through which the ranks of a job on one node find each other.
//
// It has a process of its own, because PMIx (4.2 and 5.0) can crash or hang when several ranks die
// during a fence, which is just when mpirun has to name the culprit and clean up. That process
// keeps everything in memory, and ends when this object does.
#pragma once

#include <vector>

#include "base/descriptor.hpp"
#include "launcher/environment.hpp"
#include "launcher/placement.hpp"
#include "topo/machine.hpp"

namespace weft::launcher {

// A rank's call to PMIx does not return before its event can be taken. A rank has vanished when its
// connection has closed without a farewell.
struct RankEvent {
  enum class Kind { connected, finalized, aborted, vanished };

  Kind kind = Kind::connected;
  int rank = 0;
  int abort_code = 0;
};

class PmixServer {
 public:
  PmixServer(const Placement& placement, const topo::Machine& machine);

  // Sets the variables that lead a rank here instead of to any job that mpirun itself runs in.
  void introduce(int rank, Environment& environment) const;

  // Readable while events wait; -1 once the server has ended.
  int descriptor() const { return pipe_.number(); }
  std::vector<RankEvent> take_events();

  void stop() { pipe_ = {}; }

 private:
  base::Descriptor pipe_;
  Environment variables_;
};

}  // namespace weft::launcher
