// How this process was started: the contents of MPI_INFO_ENV.
#pragma once

#include <span>
#include <string>

#include "mpi/object/info.hpp"

namespace weft::mpi {

// The keys that can be known without a launcher: command, argv, host, arch and wdir.
Info describe_process(std::span<const std::string> command_line);

// Replaces the first two of those. The command line has at least one word.
void set_command_line(Info& info, std::span<const std::string> command_line);

// This process as it was when first asked. MPI_INFO_ENV starts as a copy, to which MPI_Init adds.
const Info& own_description();

}  // namespace weft::mpi
