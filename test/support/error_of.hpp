// The error class with which a call fails.
#pragma once

#include <mpi.h>

#include "base/error.hpp"

namespace weft::test {

template <class Function>
int error_of(Function function) {
  try {
    function();
  } catch (const base::Error& error) {
    return error.code();
  }
  return MPI_SUCCESS;
}

}  // namespace weft::test
