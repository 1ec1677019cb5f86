// The standard's error classes, each with its name and what it means.
#pragma once

#include <string_view>

namespace weft::mpi {

struct ErrorClass {
  int number;
  std::string_view name;
  std::string_view meaning;
};

// Null if the standard has no class of that number.
const ErrorClass* find_standard_class(int number);

}  // namespace weft::mpi
