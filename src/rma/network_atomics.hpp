// Updates that the network card makes, a word at a time.
//
// The card does not take the latch. So a window uses it for all words of these widths, from every
// origin and from the owner too, or for none.
#pragma once

#include "base/task.hpp"
#include "btl/rdma.hpp"
#include "rma/update.hpp"

namespace weft::rma {

inline bool is_for_words(const Update& update) {
  return update.element.bytes == 4 || update.element.bytes == 8;
}

// Fails with MPI_ERR_ARG at an element that is not one aligned word.
base::Task<> apply_with_atomics(Update update, Operands operands, Buffer place,
                                btl::RemoteRegion& region);

}  // namespace weft::rma
