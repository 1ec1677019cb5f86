#include "fortran/sentinels.hpp"

namespace weft::fortran {

CommonBlock weft_argv_null_, weft_argvs_null_, weft_errcodes_ignore_;
CommonBlock weft_bottom_, weft_buffer_automatic_, weft_in_place_;
CommonBlock weft_f08_status_ignore_, weft_f08_statuses_ignore_;
CommonBlock weft_status_ignore_, weft_statuses_ignore_;
CommonBlock weft_unweighted_, weft_weights_empty_;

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
  const void* address = status;
  const bool ignored = address == &weft_status_ignore_ || address == &weft_statuses_ignore_ ||
                       address == &weft_f08_status_ignore_ || address == &weft_f08_statuses_ignore_;
  return ignored ? MPI_STATUS_IGNORE : status;
}

int* to_weights(int* weights) {
  if (weights == &weft_unweighted_.first) {
    return MPI_UNWEIGHTED;
  }
  return weights == &weft_weights_empty_.first ? MPI_WEIGHTS_EMPTY : weights;
}

int* to_error_codes(int* codes) {
  return codes == &weft_errcodes_ignore_.first ? MPI_ERRCODES_IGNORE : codes;
}

DetachedBuffer::~DetachedBuffer() {
  if (place_ != nullptr) {
    const bool automatic = address_ == MPI_BUFFER_AUTOMATIC;
    *place_ = reinterpret_cast<MPI_Aint>(automatic ? &weft_buffer_automatic_ : address_);
  }
}

}  // namespace weft::fortran
