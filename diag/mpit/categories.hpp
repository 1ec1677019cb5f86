// How MPI_T groups its variables: one category, "weft", which holds all the others.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace weft::mpit {

// It lists its members by index.
struct Category {
  std::string_view name;
  std::string_view description;
  std::vector<int> control_variables;
  std::vector<int> performance_variables;
  std::vector<int> categories;
};

std::span<const Category> categories();

}  // namespace weft::mpit
