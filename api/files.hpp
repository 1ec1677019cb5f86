// What the end of the world model or of a session needs of files.
#pragma once

#include "mpi/comm/session.hpp"

namespace weft::api {

// Waits for the reads and writes on files that are still open, so that none is lost.
// `session` is null for the world model.
void finish_file_operations(const mpi::Session* session);

}  // namespace weft::api
