#include "datatype/op/host_reduction.hpp"

#include <array>
#include <cstdint>

#include "datatype/op/arithmetic.hpp"
#include "datatype/op/floating_point_mode.hpp"
#include "datatype/op/long_double.hpp"

namespace weft::datatype {
namespace {

template <OpKind op_kind, class Element>
WEFT_ANYWHERE void combine_all(std::byte* result, const std::byte* left, const std::byte* right,
                               std::size_t bytes) {
  const std::size_t count = bytes / packed_size<Element>;

  // The result is apart from each input or exactly on it, so no iteration depends on another.
#if !defined(__clang__)
#pragma GCC ivdep
#endif
  for (std::size_t index = 0; index < count; ++index) {
    const std::size_t offset = index * packed_size<Element>;
    Element value =
        combine<op_kind>(load_packed<Element>(left + offset), load_packed<Element>(right + offset));
    clear_padding(value);
    store_packed(result + offset, value);
  }
}

// Any thread of any rank may compute a part of a result, so all use the default mode.
template <OpKind op_kind, class Element>
WEFT_ANYWHERE void reduce(std::byte* result, const std::byte* left, const std::byte* right,
                          std::size_t bytes) {
  if constexpr (is_integer<Element>) {
    combine_all<op_kind, Element>(result, left, right, bytes);
  } else {
    const FloatingPointGuard guard{FloatingPointMode{}};
    combine_all<op_kind, Element>(result, left, right, bytes);
  }
}

#if defined(__x86_64__)
template <OpKind op_kind, class Element>
[[gnu::target("avx2")]] void reduce_avx2(std::byte* result, const std::byte* left,
                                         const std::byte* right, std::size_t bytes) {
  reduce<op_kind, Element>(result, left, right, bytes);
}

template <OpKind op_kind, class Element>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void reduce_avx512(std::byte* result,
                                                                         const std::byte* left,
                                                                         const std::byte* right,
                                                                         std::size_t bytes) {
  reduce<op_kind, Element>(result, left, right, bytes);
}
#endif

// Wider vectors gain little on the other types, and each version adds to the build's time.
template <class Element>
constexpr bool has_wide_versions =
    !is_complex<Element> && !is_value_index<Element> && sizeof(Element) <= sizeof(double);

template <class Element>
HostReduction choose(OpKind op_kind, [[maybe_unused]] InstructionSet instructions) {
  return with_op_kind<Element>(op_kind, [&](auto chosen) -> HostReduction {
    constexpr OpKind known = decltype(chosen)::value;
#if defined(__x86_64__)
    if constexpr (has_wide_versions<Element>) {
      if (instructions == InstructionSet::avx512) {
        return reduce_avx512<known, Element>;
      }
      if (instructions == InstructionSet::avx2) {
        return reduce_avx2<known, Element>;
      }
    }
#endif
    return reduce<known, Element>;
  });
}

}  // namespace

InstructionSet widest_instruction_set() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return InstructionSet::avx512;
  }
  if (__builtin_cpu_supports("avx2")) {
    return InstructionSet::avx2;
  }
#endif
  return InstructionSet::portable;
}

HostReduction host_reduction(Scalar scalar, OpKind op_kind, InstructionSet instructions) {
  // In the order of Scalar.
  static constexpr std::array choosers{
      &choose<std::uint8_t>,
      &choose<std::uint16_t>,
      &choose<std::uint32_t>,
      &choose<std::uint64_t>,
      &choose<Float16>,
      &choose<Bfloat16>,
      &choose<float>,
      &choose<double>,
      &choose<Complex<Float16>>,
      &choose<Complex<float>>,
      &choose<Complex<double>>,
      &choose<ShortInt>,
      &choose<IntInt>,
      &choose<LongInt>,
      &choose<FloatInt>,
      &choose<DoubleInt>,
      &choose<FloatFloat>,
      &choose<DoubleDouble>,
      &choose<Integer128>,
      &choose<long double>,
      &choose<Float128>,
      &choose<Complex<long double>>,
      &choose<Complex<Float128>>,
      &choose<ValueIndex<long double, int>>,
  };
  static_assert(choosers.size() == static_cast<std::size_t>(Scalar::long_double_int) + 1);
  return choosers[static_cast<std::size_t>(scalar)](op_kind, instructions);
}

}  // namespace weft::datatype
