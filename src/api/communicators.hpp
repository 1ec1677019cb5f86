// What the calls that query and construct communicators share.
#pragma once

#include <mpi.h>

#include "runtime/constructors.hpp"
#include "runtime/info.hpp"

namespace weft::api {

// Each returns its argument, and throws if that is a communicator of the other kind.
runtime::Communicator& as_intra(runtime::Communicator& comm);
runtime::Communicator& as_inter(runtime::Communicator& comm);

// Runs a constructor to its end, and gives its result the hints and a handle.
MPI_Comm construct(runtime::Construction construction, const runtime::Info& hints = {});

}  // namespace weft::api
