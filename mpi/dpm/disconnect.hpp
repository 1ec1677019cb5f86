// The collective part of MPI_Comm_disconnect.
#pragma once

#include "mpi/comm/communicator.hpp"

namespace weft::mpi {

// Waits for all members. If this is their last communicator with each other's jobs, it returns only
// once every member of this job has disconnected from the other jobs, so that any may fail at once
// without harming those jobs.
void disconnect(Communicator& communicator);

}  // namespace weft::mpi
