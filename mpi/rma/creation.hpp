// How the ranks of a new window learn of each other's memory.
#pragma once

#include <mpi.h>

#include <cstdint>

#include "base/async/task.hpp"
#include "mpi/comm/communicator.hpp"
#include "mpi/rma/hints.hpp"
#include "mpi/rma/window_info.hpp"

namespace weft::rma {

// One rank's arguments, not yet checked.
struct CreateArgs {
  int flavor;
  void* address = nullptr;  // Only MPI_Win_create has one.
  std::int64_t bytes = 0;
  std::int64_t unit = 1;
};

// The memory that a program passes, with its kind. Throws for a negative size and a null address.
datatype::Buffer checked_memory(runtime::Engine& engine, void* address, std::int64_t bytes);

// Collective. If it fails on one rank it fails on all, so that none is left waiting.
base::Task<WindowInfo> agree_on_window_info(mpi::Communicator& communicator, CreateArgs create_args,
                                            const Hints& hints);

}  // namespace weft::rma
