// The two 16-byte floating-point formats, which are one and the same on some CPUs.
#pragma once

#include <cfloat>

namespace weft::datatype {

// IEEE quadruple precision: Fortran's REAL*16, and what external32 makes of a long double.
#if LDBL_MANT_DIG == 113
using Float128 = long double;
#else
using Float128 = __float128;
#endif

// An x87 long double fills 10 of its 16 bytes. Results should not differ in the other six.
template <class Element>
void clear_padding([[maybe_unused]] Element& element) {
#if __has_builtin(__builtin_clear_padding)
  if constexpr (alignof(Element) == alignof(long double)) {
    __builtin_clear_padding(&element);
  }
#endif
}

}  // namespace weft::datatype
