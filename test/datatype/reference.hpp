// Each predefined type that can be reduced, with its operators written in plain C++.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <vector>

#include "datatype/random_type.hpp"

namespace weft::test {

struct Reference {
  std::vector<MPI_Datatype> types;
  std::vector<MPI_Op> operators;

  // Both work on one packed element.
  void (*generate)(Random& random, std::byte* element);
  void (*combine)(MPI_Op op, std::byte* left, const std::byte* right);
};

std::vector<Reference> references();

}  // namespace weft::test
