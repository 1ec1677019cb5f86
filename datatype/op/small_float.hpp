// The two 16-bit floating-point formats. Each operation is done in float and rounded to nearest
// even, which gives the correctly rounded result because float has over twice their precision.
#pragma once

#include <cstdint>
#include <type_traits>

#include "datatype/portable.hpp"

namespace weft::datatype {

struct Float16 {
  std::uint16_t bits;
};

struct Bfloat16 {
  std::uint16_t bits;
};

// The conversions select rather than branch, so that the host's loops vectorise.
namespace small_float {

inline constexpr std::uint32_t float_infinity = 0x7f800000;
inline constexpr std::uint32_t half_infinity = 0x7c00;
inline constexpr std::uint32_t nan = 0x7fff;
inline constexpr std::uint32_t sign_bit = 0x8000;
inline constexpr std::uint32_t bias_difference = (127 - 15) << 23;
inline constexpr unsigned extra_float_bits = 23 - 10;

WEFT_ANYWHERE std::uint32_t shift_to_nearest_even(std::uint32_t bits, unsigned shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

WEFT_ANYWHERE float from_half(std::uint16_t bits) {
#if defined(__CUDA_ARCH__)
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  constexpr std::uint32_t smallest_normal = 0x400;
  const std::uint32_t magnitude = bits & ~sign_bit;
  const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F;
  std::uint32_t wide = (magnitude << extra_float_bits) + bias_difference;
  wide = magnitude >= half_infinity ? wide | float_infinity : wide;
  wide = magnitude < smallest_normal ? same_bits<std::uint32_t>(subnormal) : wide;
  return same_bits<float>(wide | (bits & sign_bit) << 16);
#endif
}

WEFT_ANYWHERE std::uint16_t to_half(float value) {
#if defined(__CUDA_ARCH__)
  std::uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const auto wide = same_bits<std::uint32_t>(value);
  const std::uint32_t magnitude = wide & ~(sign_bit << 16);
  // The last place of one half is that of a subnormal, so this sum does the rounding.
  const std::uint32_t subnormal =
      same_bits<std::uint32_t>(same_bits<float>(magnitude) + 0.5F) - same_bits<std::uint32_t>(0.5F);
  std::uint32_t bits = shift_to_nearest_even(magnitude - bias_difference, extra_float_bits);
  bits = magnitude < same_bits<std::uint32_t>(0x1p-14F) ? subnormal : bits;
  bits = magnitude >= same_bits<std::uint32_t>(0x1p16F) ? half_infinity : bits;
  return static_cast<std::uint16_t>(magnitude > float_infinity ? nan
                                                               : bits | (wide >> 16 & sign_bit));
#endif
}

WEFT_ANYWHERE std::uint16_t to_bfloat(float value) {
  const auto wide = same_bits<std::uint32_t>(value);
  const bool is_nan = (wide & ~(sign_bit << 16)) > float_infinity;
  return static_cast<std::uint16_t>(is_nan ? nan : shift_to_nearest_even(wide, 16));
}

}  // namespace small_float

// A real number in the type in which it is computed.
template <class Real>
WEFT_ANYWHERE auto widen(Real value) {
  if constexpr (std::is_same_v<Real, Float16>) {
    return small_float::from_half(value.bits);
  } else if constexpr (std::is_same_v<Real, Bfloat16>) {
    return same_bits<float>(std::uint32_t{value.bits} << 16);
  } else {
    return value;
  }
}

template <class Real, class Wide>
WEFT_ANYWHERE Real narrow(Wide value) {
  if constexpr (std::is_same_v<Real, Float16>) {
    return {small_float::to_half(value)};
  } else if constexpr (std::is_same_v<Real, Bfloat16>) {
    return {small_float::to_bfloat(value)};
  } else {
    return value;
  }
}

}  // namespace weft::datatype
