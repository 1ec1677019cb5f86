// Runs prterun as a child. Left to itself, prterun 3.0 exits with 0 after it has lost a host.
#pragma once

#include "launcher/process.hpp"

namespace weft::launcher {

// Passes on signals and standard error, and returns the job's exit code.
int run_prterun(Command command);

}  // namespace weft::launcher
