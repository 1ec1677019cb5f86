#include "datatype/reference.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "datatype/op/long_double.hpp"

namespace weft::test {
namespace {

template <class Value>
struct Native {
  using Computed = Value;
  static constexpr std::size_t bytes = sizeof(Value);

  static Value load(const std::byte* from) {
    Value value;
    std::memcpy(&value, from, bytes);
    return value;
  }

  static void store(std::byte* to, Value value) {
    constexpr bool is_x87 = std::is_same_v<Value, long double> && LDBL_MANT_DIG == 64;
    std::memset(to, 0, bytes);
    std::memcpy(to, &value, is_x87 ? 10 : bytes);
  }
};

// A 16-bit IEEE format, from its definition.
template <int fraction_bits>
struct Small {
  using Computed = float;
  static constexpr std::size_t bytes = 2;
  static constexpr int one = 1 << fraction_bits;
  static constexpr int infinity = 0x8000 - one;
  static constexpr int least_exponent = 2 - (1 << (14 - fraction_bits));

  static float load(const std::byte* from) {
    const int bits = Native<std::uint16_t>::load(from);
    const int field = (bits & 0x7fff) / one;
    const int significand = bits % one + (field == 0 ? 0 : one);
    float value = std::ldexp(static_cast<float>(significand),
                             std::max(field - 1, 0) + least_exponent - fraction_bits);
    if ((bits & 0x7fff) >= infinity) {
      value = bits % one == 0 ? HUGE_VALF : NAN;
    }
    return bits >= 0x8000 ? -value : value;
  }

  static void store(std::byte* to, float value) {
    int bits = std::isnan(value) ? 0x7fff : infinity;
    if (std::isfinite(value)) {
      const int exponent = std::max(std::ilogb(value), least_exponent);
      const double units =
          std::nearbyint(std::ldexp(double{std::abs(value)}, fraction_bits - exponent));
      bits = std::min((exponent - least_exponent) * one + static_cast<int>(units), infinity);
    }
    Native<std::uint16_t>::store(to,
                                 std::signbit(value) && !std::isnan(value) ? bits | 0x8000 : bits);
  }
};

template <class Integer>
void generate_integer(Random& random, std::byte* element) {
  const bool zero = random.between(0, 3) == 0;
  for (std::size_t byte = 0; byte < sizeof(Integer); ++byte) {
    element[byte] = static_cast<std::byte>(zero ? 0 : random.between(0, 255));
  }
}

template <class Integer>
Integer integer_result(MPI_Op op, Integer left, Integer right) {
  // NOLINTBEGIN(bugprone-signed-char-misuse): these are numbers, whose sign must be extended.
  const auto a = static_cast<__uint128_t>(left);
  const auto b = static_cast<__uint128_t>(right);
  // NOLINTEND(bugprone-signed-char-misuse)
  const std::initializer_list<std::pair<MPI_Op, __uint128_t>> results{
      {MPI_SUM, a + b},
      {MPI_PROD, a * b},
      {MPI_MIN, left < right ? a : b},
      {MPI_MAX, left < right ? b : a},
      {MPI_LAND, a != 0 && b != 0},
      {MPI_LOR, a != 0 || b != 0},
      {MPI_LXOR, (a == 0) != (b == 0)},
      {MPI_BAND, a & b},
      {MPI_BOR, a | b},
      {MPI_BXOR, a ^ b}};
  const auto matches = [op](const auto& result) { return result.first == op; };
  return static_cast<Integer>(std::find_if(results.begin(), results.end(), matches)->second);
}

template <class Integer>
Reference integers(std::vector<MPI_Datatype> types,
                   std::vector<MPI_Op> operators = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND,
                                                    MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR,
                                                    MPI_BXOR}) {
  using Format = Native<Integer>;
  return {std::move(types), std::move(operators), generate_integer<Integer>,
          [](MPI_Op op, std::byte* left, const std::byte* right) {
            Format::store(left, integer_result(op, Format::load(left), Format::load(right)));
          }};
}

// Most results need rounding, so a fused or reordered operation would show.
template <class Format>
void generate_real(Random& random, std::byte* element) {
  using Computed = typename Format::Computed;
  Format::store(element, static_cast<Computed>(random.between(-2000, 2000)) / 997);
}

// Any finite value, so that results overflow and underflow too.
template <class Format>
void generate_small(Random& random, std::byte* element) {
  const std::int64_t magnitude = random.between(1, Format::infinity - 1);
  Native<std::uint16_t>::store(element, magnitude + 0x8000 * random.between(0, 1));
}

template <class Format>
Reference reals(std::vector<MPI_Datatype> types,
                void (*generate)(Random&, std::byte*) = generate_real<Format>) {
  return {std::move(types),
          {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX},
          generate,
          [](MPI_Op op, std::byte* left, const std::byte* right) {
            const auto a = Format::load(left);
            const auto b = Format::load(right);
            if (op == MPI_SUM || op == MPI_PROD) {
              Format::store(left, op == MPI_SUM ? a + b : a * b);
            } else {
              Format::store(left, op == MPI_MIN ? std::min(a, b) : std::max(a, b));
            }
          }};
}

template <class Format>
Reference complexes(std::vector<MPI_Datatype> types) {
  return {std::move(types),
          {MPI_SUM, MPI_PROD},
          [](Random& random, std::byte* element) {
            generate_real<Format>(random, element);
            generate_real<Format>(random, element + Format::bytes);
          },
          [](MPI_Op op, std::byte* left, const std::byte* right) {
            const auto a = Format::load(left);
            const auto b = Format::load(left + Format::bytes);
            const auto c = Format::load(right);
            const auto d = Format::load(right + Format::bytes);
            Format::store(left, op == MPI_SUM ? a + c : a * c - b * d);
            Format::store(left + Format::bytes, op == MPI_SUM ? b + d : a * d + b * c);
          }};
}

// The values are few, so that there are ties.
template <class Value, class Index = int>
Reference pairs(std::vector<MPI_Datatype> types) {
  return {std::move(types),
          {MPI_MINLOC, MPI_MAXLOC},
          [](Random& random, std::byte* element) {
            Native<Value>::store(element, static_cast<Value>(random.between(-2, 2)));
            Native<Index>::store(element + sizeof(Value),
                                 static_cast<Index>(random.between(-9, 9)));
          },
          [](MPI_Op op, std::byte* left, const std::byte* right) {
            const auto rank = [op](const std::byte* element) {
              const Value value = Native<Value>::load(element);
              return std::pair{op == MPI_MINLOC ? +value : -value,
                               Native<Index>::load(element + sizeof(Value))};
            };
            if (rank(right) < rank(left)) {
              std::memcpy(left, right, sizeof(Value) + sizeof(Index));
            }
          }};
}

}  // namespace

std::vector<Reference> references() {
  const std::vector logical{MPI_LAND, MPI_LOR, MPI_LXOR};
  using datatype::Float128;
  return {
      integers<char>({MPI_CHAR}),
      integers<std::int8_t>({MPI_INT8_T, MPI_SIGNED_CHAR, MPI_INTEGER1}),
      integers<std::int16_t>({MPI_INT16_T, MPI_SHORT, MPI_INTEGER2}),
      integers<std::int32_t>({MPI_INT32_T, MPI_INT, MPI_INTEGER, MPI_INTEGER4}),
      integers<std::int64_t>(
          {MPI_INT64_T, MPI_LONG, MPI_LONG_LONG, MPI_INTEGER8, MPI_AINT, MPI_COUNT, MPI_OFFSET}),
      integers<__int128_t>({MPI_INTEGER16}),
      integers<std::uint8_t>({MPI_UINT8_T, MPI_UNSIGNED_CHAR, MPI_BYTE, MPI_CHARACTER}),
      integers<std::uint16_t>({MPI_UINT16_T, MPI_UNSIGNED_SHORT}),
      integers<std::uint32_t>({MPI_UINT32_T, MPI_UNSIGNED}),
      integers<std::uint64_t>({MPI_UINT64_T, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG}),
      integers<std::uint8_t>({MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL1}, logical),
      integers<std::uint16_t>({MPI_LOGICAL2}, logical),
      integers<std::uint32_t>({MPI_LOGICAL, MPI_LOGICAL4}, logical),
      integers<std::uint64_t>({MPI_LOGICAL8}, logical),
      integers<__int128_t>({MPI_LOGICAL16}, logical),
      integers<char>({MPI_PACKED, MPI_WCHAR}, {}),
      reals<Small<10>>({MPIX_C_FLOAT16, MPI_REAL2}, generate_small<Small<10>>),
      reals<Small<7>>({MPIX_BFLOAT16}, generate_small<Small<7>>),
      reals<Native<float>>({MPI_FLOAT, MPI_REAL, MPI_REAL4}),
      reals<Native<double>>({MPI_DOUBLE, MPI_DOUBLE_PRECISION, MPI_REAL8}),
      reals<Native<long double>>({MPI_LONG_DOUBLE}),
      reals<Native<Float128>>({MPI_REAL16}),
      complexes<Small<10>>({MPI_COMPLEX4}),
      complexes<Native<float>>(
          {MPI_C_FLOAT_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_COMPLEX, MPI_COMPLEX8}),
      complexes<Native<double>>(
          {MPI_C_DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX16}),
      complexes<Native<long double>>({MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX}),
      complexes<Native<Float128>>({MPI_COMPLEX32}),
      pairs<short>({MPI_SHORT_INT}),
      pairs<int>({MPI_2INT, MPI_2INTEGER}),
      pairs<long>({MPI_LONG_INT}),
      pairs<float>({MPI_FLOAT_INT}),
      pairs<double>({MPI_DOUBLE_INT}),
      pairs<long double>({MPI_LONG_DOUBLE_INT}),
      pairs<float, float>({MPI_2REAL}),
      pairs<double, double>({MPI_2DOUBLE_PRECISION}),
  };
}

}  // namespace weft::test
