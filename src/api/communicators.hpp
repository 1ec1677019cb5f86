// What the calls that query and construct communicators share.
#pragma once

#include <mpi.h>

#include <string>

#include "runtime/constructors.hpp"
#include "runtime/info.hpp"

namespace weft::api {

// Its value of mpi_memory_alloc_kinds.
const std::string& memory_kinds_of(const runtime::Communicator& comm);

// Each returns its argument, and throws if that is a communicator of the other kind.
runtime::Communicator& as_intra(runtime::Communicator& comm);
runtime::Communicator& as_inter(runtime::Communicator& comm);

// Runs a constructor to its end, and gives its result the hints and a handle.
MPI_Comm construct(runtime::CommunicatorTask task, const runtime::Info& hints = {});

}  // namespace weft::api
