// The PMIx server through which the ranks of a job on one node find each other.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/immovable.hpp"
#include "launcher/environment.hpp"
#include "launcher/placement.hpp"
#include "topo/machine.hpp"

namespace weft::launcher {

// A process can have one. It keeps everything in memory, so there are no files to clean up.
class PmixServer : base::Immovable {
 public:
  // A rank's call to PMIx does not return before its event is queued. A rank has vanished when its
  // connection has closed without a farewell.
  struct Event {
    enum class Kind { connected, finalized, aborted, vanished };

    Kind kind;
    int rank;
    int abort_code = 0;
  };

  PmixServer(const Placement& placement, const topo::Machine& machine);

  // Lets a rank connect, and gives it the variables that lead it here instead of to any outer job.
  void admit(int rank, Environment& environment);

  // The descriptor is readable while events wait.
  int descriptor() const { return doorbell_.number(); }
  std::vector<Event> take_events();

  // For PMIx's thread.
  void post(Event event);

 private:
  class Library : base::Immovable {
   public:
    explicit Library(const topo::Machine& machine);
    ~Library();
  };

  std::string job_name_;
  base::Descriptor doorbell_;
  std::mutex mutex_;
  std::vector<Event> events_;
  Library library_;  // Last, so that its thread stops before the queue goes.
};

}  // namespace weft::launcher
