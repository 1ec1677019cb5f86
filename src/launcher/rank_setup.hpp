// Turns a rank's place in the job into the process that has to be started for it.
#pragma once

#include <string>

#include "launcher/options.hpp"
#include "launcher/process.hpp"

namespace weft::launcher {

struct Position {
  int rank = 0;
  int job_size = 0;
  int local_rank = 0;
  int local_size = 0;
};

// What all of a program's ranks have in common. Throws for a bad WEFT_* variable.
Command command_of(const Program& program, const Options& options, Environment environment);

// Sets the variables by which scripts pick a GPU or name a file before MPI_Init.
void set_rank_variables(Environment& environment, const Position& position);

// A line for --report-bindings.
std::string describe_binding(int rank, const topo::Processors& processors);

}  // namespace weft::launcher
