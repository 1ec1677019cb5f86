// How gfortran, since version 8, describes an argument of any type and rank: each buffer of
// mpi_f08.
//
// BIND(C) would give the standard's descriptor, but gfortran 12 makes that wrongly: passing
// `particles%mass` moves the allocatable array `particles`, and passing a CLASS does not compile.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::fortran {

struct Descriptor {
  struct Dimension {
    std::ptrdiff_t stride;  // In steps.
    std::ptrdiff_t lower_bound;
    std::ptrdiff_t upper_bound;

    std::ptrdiff_t length() const { return upper_bound - lower_bound + 1; }
  };

  static constexpr std::int8_t unlimited_polymorphic = 10;
  static constexpr int highest_rank = 15;

  std::ptrdiff_t element_bytes() const {
    return type == unlimited_polymorphic && rank > 0 ? span : declared_bytes;
  }

  // More than an element, for a pointer to one component of an array of structures.
  std::ptrdiff_t step_bytes() const { return std::max(span, element_bytes()); }

  std::span<const Dimension> dimensions() const {
    return {all_dimensions, static_cast<std::size_t>(rank)};
  }

  void* address;  // Of the first element.
  std::ptrdiff_t offset;
  std::ptrdiff_t declared_bytes;
  std::int32_t version;
  std::int8_t rank;
  std::int8_t type;
  std::int16_t attribute;
  std::ptrdiff_t span;
  Dimension all_dimensions[highest_rank];  // Only `rank` of them exist.
};

}  // namespace weft::fortran
