// What duplicating and freeing a datatype do to its attributes. Both may release the lock.
#pragma once

#include <mpi.h>

namespace weft::api {

// If a callback fails, the copies made so far stay with `to`.
void copy_type_attributes(MPI_Datatype from, MPI_Datatype to);

// Call it before freeing a handle. It does nothing unless that is the type's last.
void delete_type_attributes(MPI_Datatype handle);

}  // namespace weft::api
