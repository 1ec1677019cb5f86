// The PMIx server through which the ranks of each job on one node find each other.
//
// It has a process of its own, because PMIx (4.2 and 5.0) can crash or hang when several ranks die
// during a fence, which is just when mpirun has to name the failed rank and clean up. That process
// keeps everything in memory, and ends when this object does.
#pragma once

#include <optional>
#include <vector>

#include "base/os/descriptor.hpp"
#include "base/os/message_socket.hpp"
#include "launcher/cli/environment.hpp"
#include "launcher/map/placement.hpp"
#include "topo/machine.hpp"

namespace weft::launcher {

// A rank's call to PMIx does not return before its event can be taken. A rank has vanished when its
// connection has closed without PMIx_Finalize.
struct RankEvent {
  enum class Kind {
    connected,
    finalized,
    aborted,
    vanished,
    awaits,
    joins_other_job,
    leaves_other_jobs
  };

  Kind kind = Kind::connected;
  int rank = 0;
  int value = 0;  // The code of an abort, or the value of a base::awaits_report.
  int job = 0;    // -1 for a connection that never became a rank's.
};

class PmixServer {
 public:
  static constexpr const char* process_name = "weft-pmix";

  explicit PmixServer(const topo::Machine& machine);

  // Returns the variables that the job's ranks have in common.
  Environment add_job(int job, const Placement& placement);

  // Frees what the server keeps for a job that has ended.
  void remove_job(int job);

  // Sets the variables that lead a rank here instead of to any job that mpirun itself runs in.
  static void set_variables(const Environment& job_variables, int rank, Environment& environment);

  // Readable while events wait; -1 once the server has ended.
  int descriptor() const { return pipe_.number(); }
  std::vector<RankEvent> take_events();

  void stop();

 private:
  // Returns false once the server has ended.
  bool read_events();

  std::optional<base::MessageSocket> connection_;
  base::Descriptor pipe_;
  std::vector<RankEvent> events_;
};

}  // namespace weft::launcher
