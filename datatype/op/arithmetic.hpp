// What each predefined operator computes, written once for the host and the GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "datatype/op/small_float.hpp"
#include "datatype/portable.hpp"
#include "datatype/scalar.hpp"

namespace weft::datatype {

template <class Real>
struct Complex {
  Real real;
  Real imaginary;
};

template <class Value, class Index>
struct ValueIndex {
  Value value;
  Index index;
};

using ShortInt = ValueIndex<short, int>;
using IntInt = ValueIndex<int, int>;
using LongInt = ValueIndex<long, int>;
using FloatInt = ValueIndex<float, int>;
using DoubleInt = ValueIndex<double, int>;
using FloatFloat = ValueIndex<float, float>;
using DoubleDouble = ValueIndex<double, double>;

using Integer128 = __uint128_t;

template <class Element>
inline constexpr bool is_integer =
    std::is_unsigned_v<Element> || std::is_same_v<Element, Integer128>;

template <class Element>
inline constexpr bool is_complex = false;
template <class Real>
inline constexpr bool is_complex<Complex<Real>> = true;

template <class Element>
inline constexpr bool is_value_index = false;
template <class Value, class Index>
inline constexpr bool is_value_index<ValueIndex<Value, Index>> = true;

// Packed data has no padding between a value and its index.
template <class Element>
inline constexpr std::size_t packed_size = sizeof(Element);
template <class Value, class Index>
inline constexpr std::size_t packed_size<ValueIndex<Value, Index>> = sizeof(Value) + sizeof(Index);

template <class Element>
WEFT_ANYWHERE Element load_packed(const std::byte* from) {
  Element element;
  if constexpr (is_value_index<Element>) {
    memcpy(&element.value, from, sizeof element.value);
    memcpy(&element.index, from + sizeof element.value, sizeof element.index);
  } else {
    memcpy(&element, from, sizeof element);
  }
  return element;
}

template <class Element>
WEFT_ANYWHERE void store_packed(std::byte* to, const Element& element) {
  if constexpr (is_value_index<Element>) {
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

template <OpKind op_kind, class Integer>
WEFT_ANYWHERE auto combine_integers(Integer left, Integer right) {
  if constexpr (op_kind == OpKind::sum) {
    return left + right;
  } else if constexpr (op_kind == OpKind::product) {
    return 1U * left * right;  // Two 16-bit factors would otherwise overflow as int.
  } else if constexpr (op_kind == OpKind::minimum) {
    return right < left ? right : left;
  } else if constexpr (op_kind == OpKind::maximum) {
    return right > left ? right : left;
  } else if constexpr (op_kind == OpKind::signed_minimum) {
    return as_signed(right) < as_signed(left) ? right : left;
  } else if constexpr (op_kind == OpKind::signed_maximum) {
    return as_signed(right) > as_signed(left) ? right : left;
  } else if constexpr (op_kind == OpKind::logical_and) {
    return left != 0 && right != 0;
  } else if constexpr (op_kind == OpKind::logical_or) {
    return (left | right) != 0;
  } else if constexpr (op_kind == OpKind::logical_xor) {
    return (left != 0) != (right != 0);
  } else if constexpr (op_kind == OpKind::bitwise_and) {
    return left & right;
  } else if constexpr (op_kind == OpKind::bitwise_or) {
    return left | right;
  } else {
    return left ^ right;
  }
}

template <OpKind op_kind, class Real>
WEFT_ANYWHERE Real combine_reals(Real left, Real right) {
  if constexpr (op_kind == OpKind::sum) {
    return narrow<Real>(widen(left) + widen(right));
  } else if constexpr (op_kind == OpKind::product) {
    return narrow<Real>(widen(left) * widen(right));
  } else if constexpr (op_kind == OpKind::minimum) {
    return widen(right) < widen(left) ? right : left;
  } else {
    return widen(right) > widen(left) ? right : left;
  }
}

template <OpKind op_kind, class Real>
WEFT_ANYWHERE Complex<Real> combine_complex(Complex<Real> left, Complex<Real> right) {
  const auto a = widen(left.real);
  const auto b = widen(left.imaginary);
  const auto c = widen(right.real);
  const auto d = widen(right.imaginary);
  if constexpr (op_kind == OpKind::sum) {
    return {narrow<Real>(a + c), narrow<Real>(b + d)};
  } else {
    return {narrow<Real>(a * c - b * d), narrow<Real>(a * d + b * c)};
  }
}

template <OpKind op_kind, class Pair>
WEFT_ANYWHERE Pair combine_value_index(Pair left, Pair right) {
  const bool right_is_better =
      op_kind == OpKind::minimum_location ? right.value < left.value : right.value > left.value;
  const bool take_right =
      right_is_better || (right.value == left.value && right.index < left.index);
  return {take_right ? right.value : left.value, take_right ? right.index : left.index};
}

template <OpKind op_kind, class Element>
WEFT_ANYWHERE Element combine(Element left, Element right) {
  if constexpr (is_integer<Element>) {
    return static_cast<Element>(combine_integers<op_kind>(left, right));
  } else if constexpr (is_complex<Element>) {
    return combine_complex<op_kind>(left, right);
  } else if constexpr (is_value_index<Element>) {
    return combine_value_index<op_kind>(left, right);
  } else {
    return combine_reals<op_kind>(left, right);
  }
}

template <OpKind op_kind>
struct Chosen {
  static constexpr OpKind value = op_kind;
};

template <OpKind first, OpKind... others, class Function>
WEFT_ANYWHERE auto choose_among(OpKind op_kind, const Function& function) {
  if constexpr (sizeof...(others) != 0) {
    if (op_kind != first) {
      return choose_among<others...>(op_kind, function);
    }
  }
  return function(Chosen<first>{});
}

// Returns `function(Chosen<op_kind>{})`, for an operation that is defined on the element.
template <class Element, class Function>
WEFT_ANYWHERE auto with_op_kind(OpKind op_kind, const Function& function) {
  using enum OpKind;
  if constexpr (is_integer<Element>) {
    return choose_among<sum, signed_minimum, signed_maximum, minimum, maximum, product, logical_and,
                        logical_or, logical_xor, bitwise_and, bitwise_or, bitwise_xor>(op_kind,
                                                                                       function);
  } else if constexpr (is_complex<Element>) {
    return choose_among<sum, product>(op_kind, function);
  } else if constexpr (is_value_index<Element>) {
    return choose_among<minimum_location, maximum_location>(op_kind, function);
  } else {
    return choose_among<sum, minimum, maximum, product>(op_kind, function);
  }
}

}  // namespace weft::datatype
