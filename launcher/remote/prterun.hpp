// Runs prterun as a child. Left to itself, prterun 3.0 exits with 0 after it has lost a host.
#pragma once

#include "launcher/process.hpp"

namespace weft::launcher {

// Passes on signals, standard input and standard error, and returns the job's exit code.
// prterun is told to outlast an outage of `network_timeout` seconds.
int run_prterun(Command command, double network_timeout);

}  // namespace weft::launcher
