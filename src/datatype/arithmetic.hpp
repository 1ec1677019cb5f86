// What each predefined operator computes, written once for the host and the GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "datatype/portable.hpp"
#include "datatype/scalar.hpp"
#include "datatype/small_float.hpp"

namespace weft::datatype {

template <class Real>
struct Complex {
  Real real;
  Real imaginary;
};

template <class Value, class Index>
struct Located {
  Value value;
  Index index;
};

using ShortInt = Located<short, int>;
using IntInt = Located<int, int>;
using LongInt = Located<long, int>;
using FloatInt = Located<float, int>;
using DoubleInt = Located<double, int>;
using FloatFloat = Located<float, float>;
using DoubleDouble = Located<double, double>;

using Integer128 = __uint128_t;

template <class Element>
inline constexpr bool is_integer =
    std::is_unsigned_v<Element> || std::is_same_v<Element, Integer128>;

template <class Element>
inline constexpr bool is_complex = false;
template <class Real>
inline constexpr bool is_complex<Complex<Real>> = true;

template <class Element>
inline constexpr bool is_located = false;
template <class Value, class Index>
inline constexpr bool is_located<Located<Value, Index>> = true;

// Packed data has no padding between a value and its index.
template <class Element>
inline constexpr std::size_t packed_size = sizeof(Element);
template <class Value, class Index>
inline constexpr std::size_t packed_size<Located<Value, Index>> = sizeof(Value) + sizeof(Index);

template <class Element>
WEFT_ANYWHERE Element load_packed(const std::byte* from) {
  Element element;
  if constexpr (is_located<Element>) {
    memcpy(&element.value, from, sizeof element.value);
    memcpy(&element.index, from + sizeof element.value, sizeof element.index);
  } else {
    memcpy(&element, from, sizeof element);
  }
  return element;
}

template <class Element>
WEFT_ANYWHERE void store_packed(std::byte* to, const Element& element) {
  if constexpr (is_located<Element>) {
    memcpy(to, &element.value, sizeof element.value);
    memcpy(to + sizeof element.value, &element.index, sizeof element.index);
  } else {
    memcpy(to, &element, sizeof element);
  }
}

template <class Integer>
WEFT_ANYWHERE auto as_signed(Integer value) {
  if constexpr (std::is_same_v<Integer, Integer128>) {
    return static_cast<__int128_t>(value);
  } else {
    return static_cast<std::make_signed_t<Integer>>(value);
  }
}

template <Operation operation, class Integer>
WEFT_ANYWHERE auto combine_integers(Integer left, Integer right) {
  if constexpr (operation == Operation::sum) {
    return left + right;
  } else if constexpr (operation == Operation::product) {
    return 1U * left * right;  // Two 16-bit factors would otherwise overflow as int.
  } else if constexpr (operation == Operation::minimum) {
    return right < left ? right : left;
  } else if constexpr (operation == Operation::maximum) {
    return right > left ? right : left;
  } else if constexpr (operation == Operation::signed_minimum) {
    return as_signed(right) < as_signed(left) ? right : left;
  } else if constexpr (operation == Operation::signed_maximum) {
    return as_signed(right) > as_signed(left) ? right : left;
  } else if constexpr (operation == Operation::logical_and) {
    return left != 0 && right != 0;
  } else if constexpr (operation == Operation::logical_or) {
    return (left | right) != 0;
  } else if constexpr (operation == Operation::logical_xor) {
    return (left != 0) != (right != 0);
  } else if constexpr (operation == Operation::bitwise_and) {
    return left & right;
  } else if constexpr (operation == Operation::bitwise_or) {
    return left | right;
  } else {
    return left ^ right;
  }
}

template <Operation operation, class Real>
WEFT_ANYWHERE Real combine_reals(Real left, Real right) {
  if constexpr (operation == Operation::sum) {
    return narrow<Real>(widen(left) + widen(right));
  } else if constexpr (operation == Operation::product) {
    return narrow<Real>(widen(left) * widen(right));
  } else if constexpr (operation == Operation::minimum) {
    return widen(right) < widen(left) ? right : left;
  } else {
    return widen(right) > widen(left) ? right : left;
  }
}

template <Operation operation, class Real>
WEFT_ANYWHERE Complex<Real> combine_complex(Complex<Real> left, Complex<Real> right) {
  const auto a = widen(left.real);
  const auto b = widen(left.imaginary);
  const auto c = widen(right.real);
  const auto d = widen(right.imaginary);
  if constexpr (operation == Operation::sum) {
    return {narrow<Real>(a + c), narrow<Real>(b + d)};
  } else {
    return {narrow<Real>(a * c - b * d), narrow<Real>(a * d + b * c)};
  }
}

template <Operation operation, class Pair>
WEFT_ANYWHERE Pair combine_located(Pair left, Pair right) {
  const bool right_is_better = operation == Operation::minimum_location ? right.value < left.value
                                                                        : right.value > left.value;
  const bool take_right =
      right_is_better || (right.value == left.value && right.index < left.index);
  return {take_right ? right.value : left.value, take_right ? right.index : left.index};
}

template <Operation operation, class Element>
WEFT_ANYWHERE Element combine(Element left, Element right) {
  if constexpr (is_integer<Element>) {
    return static_cast<Element>(combine_integers<operation>(left, right));
  } else if constexpr (is_complex<Element>) {
    return combine_complex<operation>(left, right);
  } else if constexpr (is_located<Element>) {
    return combine_located<operation>(left, right);
  } else {
    return combine_reals<operation>(left, right);
  }
}

template <Operation operation>
struct Chosen {
  static constexpr Operation value = operation;
};

template <Operation first, Operation... others, class Function>
WEFT_ANYWHERE auto choose_among(Operation operation, const Function& function) {
  if constexpr (sizeof...(others) != 0) {
    if (operation != first) {
      return choose_among<others...>(operation, function);
    }
  }
  return function(Chosen<first>{});
}

// Returns `function(Chosen<operation>{})`, for an operation that is defined on the element.
template <class Element, class Function>
WEFT_ANYWHERE auto with_operation(Operation operation, const Function& function) {
  using enum Operation;
  if constexpr (is_integer<Element>) {
    return choose_among<sum, signed_minimum, signed_maximum, minimum, maximum, product, logical_and,
                        logical_or, logical_xor, bitwise_and, bitwise_or, bitwise_xor>(operation,
                                                                                       function);
  } else if constexpr (is_complex<Element>) {
    return choose_among<sum, product>(operation, function);
  } else if constexpr (is_located<Element>) {
    return choose_among<minimum_location, maximum_location>(operation, function);
  } else {
    return choose_among<sum, minimum, maximum, product>(operation, function);
  }
}

}  // namespace weft::datatype
