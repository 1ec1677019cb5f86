// MPI_Comm_spawn: from a program's commands and hints to a request to the launcher.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/ref.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/object/info.hpp"

namespace weft::mpi {

struct SpawnCommand {
  std::vector<std::string> words;  // The program, and its arguments.
  int most_processes;
  Info hints;
};

// Collective over `parents`. Only the root calls `commands`, and its error is every rank's.
// `codes` is null, or gets one for each process that was asked for, even if the call throws.
base::Ref<Communicator> spawn(Communicator& parents, int root,
                              const std::function<std::vector<SpawnCommand>()>& commands,
                              int* codes);

// The largest number up to `most` in a set such as "1:8:2,16", or 0.
int largest_soft_count(std::string_view set, int most);

// For a value of the hint mpi_initial_errhandler.
std::shared_ptr<ErrorHandler> first_handler_named(std::string_view name);

}  // namespace weft::mpi
