#include "datatype/external32.hpp"

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "datatype/copy/copy.hpp"
#include "datatype/copy/pipeline.hpp"
#include "datatype/copy/scratch.hpp"
#include "datatype/op/long_double.hpp"

namespace weft::datatype {
namespace {

static_assert(std::endian::native == std::endian::little);

// One real or integer number. A complex element is two of them.
struct Number {
  explicit Number(const Primitive& primitive)
      : per_element{primitive.family == Family::complex ? 2U : 1U},
        bytes{primitive.bytes / per_element},
        external_bytes{primitive.external_bytes / per_element},
        is_signed{primitive.family == Family::signed_integer},
        is_long_double{primitive.scalar == Scalar::long_double ||
                       primitive.scalar == Scalar::complex_long_double} {}

  // What fills the bytes that the external form leaves out, given the highest that it keeps.
  std::byte extension(std::byte highest) const {
    return is_signed && highest >= std::byte{0x80} ? std::byte{0xff} : std::byte{0};
  }

  std::size_t per_element;
  std::size_t bytes;
  std::size_t external_bytes;
  bool is_signed;
  bool is_long_double;
};

void encode(std::byte* external, const std::byte* native, const Number& number) {
  if (number.is_long_double) {
    const auto quadruple =
        static_cast<Float128>(base::read_as<long double>({native, number.bytes}));
    const base::Bytes bytes = base::bytes_of(quadruple);
    std::reverse_copy(bytes.begin(), bytes.end(), external);
    return;
  }
  std::reverse_copy(native, native + number.external_bytes, external);
  for (std::size_t dropped = number.external_bytes; dropped < number.bytes; ++dropped) {
    if (native[dropped] != number.extension(external[0])) {
      base::fail(MPI_ERR_CONVERSION,
                 "a value does not fit the {} bytes that external32 gives its type; use a type of "
                 "fixed size, such as MPI_INT64_T",
                 number.external_bytes);
    }
  }
}

void decode(std::byte* native, const std::byte* external, const Number& number) {
  std::reverse_copy(external, external + number.external_bytes, native);
  std::fill(native + number.external_bytes, native + number.bytes, number.extension(external[0]));
  if (number.is_long_double) {
    auto value = static_cast<long double>(base::read_as<Float128>({native, number.bytes}));
    clear_padding(value);
    base::copy_bytes(native, base::bytes_of(value));
  }
}

enum class Direction { pack, unpack };

// Converts between packed and external bytes in host memory, following a signature.
struct Converter {
  void convert(const Type& type, std::size_t count) {
    const std::vector<Part>& signature = type.map().signature;
    if (signature.empty()) {
      convert_numbers(Number{*type.map().primitive}, count);
    } else if (signature.size() == 1) {
      convert(*signature.front().type, count * signature.front().count);
    } else {
      for (std::size_t element = 0; element < count; ++element) {
        for (const Part& part : signature) {
          convert(*part.type, part.count);
        }
      }
    }
  }

  void convert_numbers(const Number& number, std::size_t elements) {
    for (std::size_t index = 0; index < elements * number.per_element; ++index) {
      if (direction == Direction::pack) {
        encode(external, native, number);
      } else {
        decode(native, external, number);
      }
      native += number.bytes;
      external += number.external_bytes;
    }
  }

  Direction direction;
  std::byte* native;
  std::byte* external;
};

base::Task<> convert(Direction direction, Buffer to, Buffer from, const Type& type) {
  if (from.bytes == 0) {
    co_return;
  }
  const bool packing = direction == Direction::pack;
  const std::size_t from_unit = packing ? type.size() : type.map().external_bytes;
  const std::size_t to_unit = packing ? type.map().external_bytes : type.size();
  const std::size_t total = from.bytes / from_unit;
  const std::size_t step = std::max<std::size_t>(host_chunk_bytes / type.size(), 1);
  for (std::size_t done = 0; done < total; done += step) {
    const std::size_t count = std::min(step, total - done);
    const Scratch source = Scratch::on_host_for(from, count * from_unit);
    const Scratch target = Scratch::on_host_for(to, count * to_unit);
    base::Task<> load = copy(source.buffer(), from.slice(done * from_unit, count * from_unit));
    co_await load;
    Converter converter{direction, (packing ? source : target).buffer().address,
                        (packing ? target : source).buffer().address};
    converter.convert(type, count);
    base::Task<> store = copy(to.slice(done * to_unit, count * to_unit), target.buffer());
    co_await store;
  }
}

}  // namespace

std::size_t external_bytes(std::int64_t count, const Type& type) {
  // No basic type is larger outside than inside, so the count's check covers this product too.
  return type.packed_bytes(count) == 0 ? 0 : count * type.map().external_bytes;
}

base::Task<> pack_external(Buffer external, Buffer data, const Type& type) {
  return convert(Direction::pack, std::move(external), std::move(data), type);
}

base::Task<> unpack_external(Buffer data, Buffer external, const Type& type) {
  return convert(Direction::unpack, std::move(data), std::move(external), type);
}

}  // namespace weft::datatype
