// Converts between packed bytes and basic elements, for MPI_Get_elements and its inverse.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "datatype/type.hpp"

namespace weft::datatype {

// These two are empty if the bytes end inside an element.
std::optional<std::size_t> whole_elements_in(std::size_t bytes, const Type& type);
std::optional<std::size_t> basic_elements_in(std::size_t bytes, const Type& type);

// Throws for a count that is negative or too large.
std::size_t bytes_of_basic_elements(std::int64_t count, const Type& type);

}  // namespace weft::datatype
