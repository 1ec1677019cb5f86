// Starts an engine, and prints this rank's CPUs and its view of the node's ring.
#include <unistd.h>

#include <cstdio>

#include "base/log.hpp"
#include "runtime/engine.hpp"
#include "topo/machine.hpp"

int main() {
  using namespace weft;
  try {
    boot::Job job;
    runtime::Engine engine{base::Settings::from_environment(environ), job, false};
    std::string line = base::format("rank={} processors={} ring=", boot::index_of(job.self()),
                                    topo::to_text(topo::Machine::discover().allowed()));
    for (int rank = 0; rank < job.job_size(); ++rank) {
      line += std::to_string(engine.collectives().ring_position()(static_cast<boot::Peer>(rank)));
    }
    std::puts(line.c_str());
    const pml::Progress::EngineGuard engine_guard{engine.progress()};
    engine.finish();
  } catch (...) {
    base::end_process(base::current_error().what());
  }
}
