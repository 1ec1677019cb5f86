// MPI_IN_PLACE and its like. Fortran passes every argument by address, so each is a variable in a
// COMMON block of its own (abi/fortran_common.in), and is known by that address.
#pragma once

#include <mpi.h>

#include "api/fortran/descriptor.hpp"
#include "base/immovable.hpp"

namespace weft::fortran {

#pragma GCC visibility push(default)
extern "C" {
extern int weft_bottom_, weft_in_place_, weft_buffer_automatic_;
extern int weft_errcodes_ignore_, weft_unweighted_, weft_weights_empty_;
extern char weft_argv_null_, weft_argvs_null_;
extern MPI_Status weft_status_ignore_, weft_statuses_ignore_;
extern MPI_Status weft_f08_status_ignore_, weft_f08_statuses_ignore_;
}
#pragma GCC visibility pop

// Any other address, such as one of device memory, is passed on as it is.
void* to_address(void* buffer);
MPI_Status* to_status(MPI_Status* status);
int* to_weights(int* weights);
int* to_error_codes(int* codes);

inline MPI_F08_status* to_status(MPI_F08_status* status) {
  return reinterpret_cast<MPI_F08_status*>(to_status(reinterpret_cast<MPI_Status*>(status)));
}

inline bool is_in_place(const void* buffer) {
  return buffer == &weft_in_place_;
}

inline bool is_in_place(const Descriptor* buffer) {
  return is_in_place(buffer->address);
}

// The address that MPI_Buffer_detach returns. Only mpi_f08 has a place for it: the older
// interfaces take the buffer itself.
class DetachedBuffer : base::Immovable {
 public:
  explicit DetachedBuffer(MPI_Aint* place) : place_{place} {}
  ~DetachedBuffer();

  operator void*() { return &address_; }

 private:
  MPI_Aint* place_;
  void* address_ = nullptr;
};

}  // namespace weft::fortran
