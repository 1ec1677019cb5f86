// Finds a predefined datatype by what it holds. Type::predefined finds one by its handle.
#pragma once

#include <mpi.h>

namespace weft::datatype {

// MPI_DATATYPE_NULL if the standard names no such pair.
MPI_Datatype pair_of(MPI_Datatype value, MPI_Datatype index);

// These throw if this platform has no such type.
MPI_Datatype sized_type(int type_class, int bytes);

// The types of Fortran's SELECTED_INT_KIND and SELECTED_REAL_KIND. For the last two, either
// argument may be MPI_UNDEFINED.
MPI_Datatype selected_integer(int range);
MPI_Datatype selected_real(int precision, int range);
MPI_Datatype selected_complex(int precision, int range);

}  // namespace weft::datatype
