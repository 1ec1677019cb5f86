// Accumulates that the NIC performs, a word at a time.
//
// The NIC does not take the spin lock. So a window uses network atomics for all words of these
// widths, from every origin and from the owner too, or for none.
#pragma once

#include "base/async/task.hpp"
#include "btl/rdma.hpp"
#include "mpi/rma/accumulate.hpp"

namespace weft::rma {

inline bool is_for_words(const Accumulate& accumulate) {
  return accumulate.element.bytes == 4 || accumulate.element.bytes == 8;
}

// Fails with MPI_ERR_ARG at an element that is not one aligned word.
base::Task<> apply_with_atomics(Accumulate accumulate, Operands operands, Buffer target_buffer,
                                btl::RemoteRegion& region);

}  // namespace weft::rma
