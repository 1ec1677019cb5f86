// How this process was started: the contents of MPI_INFO_ENV.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/info.hpp"

namespace weft::runtime {

// As the kernel keeps it, since MPI_Init need not be given it. Empty if it cannot be read.
std::vector<std::string> own_command_line();

// The keys that can be known without a launcher: command, argv, host, arch and wdir.
Info describe_process(std::span<const std::string> command_line);

// Replaces the first two of those. The command line has at least one word.
void set_command_line(Info& info, std::span<const std::string> command_line);

}  // namespace weft::runtime
