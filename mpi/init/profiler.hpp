// Measures one engine's life as the settings ask, and brings the results together on rank 0.
#pragma once

#include <optional>

#include "base/async/task.hpp"
#include "base/immovable.hpp"
#include "diag/profile/counters.hpp"
#include "diag/profile/nvtx.hpp"
#include "diag/profile/trace_text.hpp"

namespace weft::runtime {
class Engine;
}

namespace weft::mpi {

// With a report or a trace, construction and finish() are collective over a job that is wired up.
// Both need a pml::Progress::EngineGuard.
class Profiler : base::Immovable {
 public:
  explicit Profiler(runtime::Engine& engine);

  // Prints the report and writes the trace. A file that cannot be written gives only a notice.
  void finish();

 private:
  base::Task<> start_trace();
  void synchronize();

  runtime::Engine& engine_;
  std::optional<profile::EnableGuard> enable_guard_;
  std::optional<profile::NvtxRanges> nvtx_;
  profile::Snapshot baseline_;
  profile::ClockReading first_reading_;
};

}  // namespace weft::mpi
