// What concerns the Fortran compiler, and has no counterpart in C.
#pragma once

namespace weft::fortran {

// Tells the library the sizes of the types and the values of LOGICALs, unless it has been told.
void describe_compiler();

}  // namespace weft::fortran
