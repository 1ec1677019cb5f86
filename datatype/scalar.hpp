// The machine representations behind the predefined datatypes, and what can be computed on them.
#pragma once

#include <cstdint>

namespace weft::datatype {

enum class Scalar : std::uint8_t {
  // Those that have a kernel come first, in the order of the list in step_kernel.hpp.
  integer8,
  integer16,
  integer32,
  integer64,
  float16,
  bfloat16,
  float32,
  float64,
  complex_float16,
  complex_float32,
  complex_float64,
  short_int,
  int_int,
  long_int,
  float_int,
  double_int,
  float_float,
  double_double,

  integer128,
  long_double,
  float128,
  complex_long_double,
  complex_float128,
  long_double_int,
};

inline constexpr Scalar first_host_only_scalar = Scalar::integer128;

// Integers are computed as unsigned, so that they wrap. Only comparisons depend on their sign.
enum class OpKind : std::uint8_t {
  sum,
  product,
  minimum,
  maximum,
  signed_minimum,
  signed_maximum,
  logical_and,
  logical_or,
  logical_xor,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  minimum_location,
  maximum_location,
};

// The groups by which the standard says which operators a type allows.
enum class Family : std::uint8_t {
  signed_integer,
  unsigned_integer,
  real,
  complex,
  logical,
  pair,
  text,
};

}  // namespace weft::datatype
