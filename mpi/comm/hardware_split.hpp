// Splits a communicator by the hardware that its ranks share, for MPI_Comm_split_type.
#pragma once

#include "mpi/comm/constructors.hpp"
#include "mpi/object/info.hpp"

namespace weft::mpi {

// `type` is an MPI_COMM_TYPE_* or MPI_UNDEFINED. An unguided split adds the resource that it chose
// to `info`.
CommunicatorTask split_by_type(Communicator& parent, int type, int key, Info& info);

// For each kind of resource, whether this process is confined to a single one.
Info describe_hardware();

}  // namespace weft::mpi
