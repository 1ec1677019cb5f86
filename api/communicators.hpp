// What the calls that query and construct communicators share.
#pragma once

#include <mpi.h>

#include <string>

#include "mpi/comm/constructors.hpp"
#include "mpi/object/info.hpp"

namespace weft::api {

// The communicator's value of mpi_memory_alloc_kinds.
const std::string& memory_kinds_of(const mpi::Communicator& comm);

// Each returns its argument, and throws if that is a communicator of the other kind.
mpi::Communicator& as_intra(mpi::Communicator& comm);
mpi::Communicator& as_inter(mpi::Communicator& comm);

// Runs a constructor to its end, and gives its result the hints and a handle.
MPI_Comm construct(mpi::CommunicatorTask task, const mpi::Info& hints = {});

}  // namespace weft::api
