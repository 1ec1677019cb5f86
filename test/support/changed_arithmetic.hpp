// A floating-point mode such as programs and compilers' fast-math options set.
#pragma once

#include <cfenv>
#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "base/immovable.hpp"

namespace weft::test {

// While one of these lives, its thread rounds upwards and, on x86-64, takes subnormals for zero.
class ChangedArithmetic : base::Immovable {
 public:
  ChangedArithmetic() {
    std::fegetenv(&previous_);
    std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | wanted_bits);
#endif
  }

  ~ChangedArithmetic() { std::fesetenv(&previous_); }

  static bool is_in_effect() {
#if defined(__x86_64__)
    if ((_mm_getcsr() & wanted_bits) != wanted_bits) {
      return false;
    }
#endif
    return std::fegetround() == FE_UPWARD;
  }

 private:
#if defined(__x86_64__)
  static constexpr std::uint32_t denormals_are_zero = 0x40;
  static constexpr std::uint32_t wanted_bits =
      _MM_ROUND_UP | _MM_FLUSH_ZERO_ON | denormals_are_zero;
#endif

  std::fenv_t previous_{};
};

}  // namespace weft::test
