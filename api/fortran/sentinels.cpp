#include "api/fortran/sentinels.hpp"

namespace weft::fortran {

// A linker warns unless each has its block's size, and the most alignment that a compiler gives
// one. The values are not 0, so that a program's library uses these and not blocks of its own.
alignas(64) int weft_bottom_ = 1, weft_in_place_ = 1, weft_buffer_automatic_ = 1;
alignas(64) int weft_errcodes_ignore_ = 1, weft_unweighted_ = 1, weft_weights_empty_ = 1;
alignas(64) char weft_argv_null_ = ' ', weft_argvs_null_ = ' ';
alignas(64) MPI_Status weft_status_ignore_{1}, weft_statuses_ignore_{1};
alignas(64) MPI_Status weft_f08_status_ignore_{1}, weft_f08_statuses_ignore_{1};

void* to_address(void* buffer) {
  if (buffer == &weft_in_place_) {
    return MPI_IN_PLACE;
  }
  if (buffer == &weft_bottom_) {
    return MPI_BOTTOM;
  }
  return buffer == &weft_buffer_automatic_ ? MPI_BUFFER_AUTOMATIC : buffer;
}

MPI_Status* to_status(MPI_Status* status) {
  const bool ignored = status == &weft_status_ignore_ || status == &weft_statuses_ignore_ ||
                       status == &weft_f08_status_ignore_ || status == &weft_f08_statuses_ignore_;
  return ignored ? MPI_STATUS_IGNORE : status;
}

int* to_weights(int* weights) {
  if (weights == &weft_unweighted_) {
    return MPI_UNWEIGHTED;
  }
  return weights == &weft_weights_empty_ ? MPI_WEIGHTS_EMPTY : weights;
}

int* to_error_codes(int* codes) {
  return codes == &weft_errcodes_ignore_ ? MPI_ERRCODES_IGNORE : codes;
}

DetachedBuffer::~DetachedBuffer() {
  if (place_ != nullptr) {
    const bool automatic = address_ == MPI_BUFFER_AUTOMATIC;
    *place_ = reinterpret_cast<MPI_Aint>(automatic ? &weft_buffer_automatic_ : address_);
  }
}

}  // namespace weft::fortran
