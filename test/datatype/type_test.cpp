// Constructors, limits, element counts and external32.
#include <algorithm>
#include <array>
#include <limits>

#include "datatype/constructors.hpp"
#include "datatype/external32.hpp"
#include "datatype/fixture.hpp"
#include "datatype/random_type.hpp"
#include "datatype/signature.hpp"
#include "support/catch.hpp"

namespace weft::test {
namespace {

using namespace datatype;

constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();

std::size_t blocks_of(const Type& type) {
  const StridedBlock& data = type.map().data;
  return 1 + (data.inner ? data.inner->tree_size() : 0);
}

template <class Value>
void check_external(MPI_Datatype handle, Value value, const std::vector<unsigned char>& expected) {
  INFO(named(handle).name());
  REQUIRE(external_bytes(1, named(handle)) == expected.size());
  for (const MemoryKind kind : host_and_device()) {
    DatatypeFixture fixture;
    const Memory data = Memory::holding(kind, std::vector{value});
    const Memory external{kind, expected.size(), {.offset = 1}};
    fixture.run(pack_external(fixture.buffer_of(external),
                              fixture.buffer_of(data, 0, 1, named(handle)), named(handle)));
    CHECK(external.mismatch(std::as_bytes(std::span{expected})) == "");
    const Memory back{kind, sizeof value};
    fixture.run(unpack_external(fixture.buffer_of(back, 0, 1, named(handle)),
                                fixture.buffer_of(external), named(handle)));
    CHECK((back.read<Value>().front() == value));
  }
}

TEST_CASE("random types have the size and bounds of their type maps") {
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    INFO("seed " << seed);
    Random random{seed};
    const Model model = random_type(random, static_cast<int>(random.between(1, 4)));
    const TypeMap& map = model.type->map();
    const std::vector<std::int64_t> positions = model.byte_positions(1);
    REQUIRE(model.type->size() == positions.size());
    REQUIRE(map.basic_elements == model.entries.size());
    REQUIRE(map.bounds.lower == model.lower);
    REQUIRE(map.bounds.upper == model.upper);
    if (!positions.empty()) {
      REQUIRE(map.true_bounds.lower == *std::min_element(positions.begin(), positions.end()));
      REQUIRE(map.true_bounds.upper == *std::max_element(positions.begin(), positions.end()) + 1);
    }
  }
}

TEST_CASE("a message that ends inside a datatype has a count of basic elements") {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    INFO("seed " << seed);
    Random random{seed};
    const Model model = random_type(random, 3);
    if (model.entries.empty()) {
      continue;
    }
    const std::int64_t elements = random.between(1, 3 * std::ssize(model.entries));
    std::size_t bytes = 0;
    std::int64_t last_bytes = 0;
    for (std::int64_t element = 0; element < elements; ++element) {
      last_bytes = model.entries[element % std::ssize(model.entries)].bytes;
      bytes += last_bytes;
    }
    REQUIRE(bytes_of_basic_elements(elements, *model.type) == bytes);
    REQUIRE(basic_elements_in(bytes, *model.type) == elements);
    REQUIRE(basic_elements_in(bytes - 1, *model.type).has_value() == (last_bytes == 1));
    REQUIRE(whole_elements_in(bytes, *model.type).has_value() ==
            (elements % std::ssize(model.entries) == 0));
  }
}

TEST_CASE("a layout's size does not depend on the counts in it") {
  const SharedType column = committed(vector(1'000'000, 1, 3, named(MPI_FLOAT)));
  CHECK(blocks_of(*column) == 1);
  CHECK(blocks_of(*committed(vector(1'000'000, 1, 2, *column))) == 2);

  const std::array<SubarrayDimension, 3> face{{{128, 128, 0}, {128, 128, 0}, {128, 1, 5}}};
  CHECK(blocks_of(*committed(subarray(face, MPI_ORDER_C, named(MPI_FLOAT)))) == 1);

  std::vector<Block> even;
  for (std::int64_t block = 0; block < 1000; ++block) {
    even.push_back({2, 5 * block});
  }
  CHECK(blocks_of(*committed(indexed(even, named(MPI_INT)))) == 1);
}

TEST_CASE("nested irregular types share their parts, and are entered at any offset") {
  const std::array<Block, 3> blocks{{{1, 0}, {2, 2}, {1, 5}}};
  SharedType type = named(MPI_CHAR).shared_from_this();
  for (int level = 0; level < 20; ++level) {
    type = committed(indexed(blocks, *type));
  }
  REQUIRE(type->size() == std::size_t{1} << 40);
  const std::byte origin{};
  const Buffer last = simplified(type->buffer(&origin, 1).slice(type->size() - 1, 1));
  CHECK(last.address == displaced(&origin, type->extent() - 1));
}

TEST_CASE("bytes that form one run give a contiguous buffer") {
  std::array<int, 32> data{};
  const std::array<Block, 2> adjacent{{{2, 1}, {3, 3}}};
  const Buffer dense = committed(indexed(adjacent, named(MPI_INT)))->buffer(data.data(), 4);
  CHECK(dense.contiguous());
  CHECK(dense.address == displaced(&data[1], 0));
  CHECK(named(MPI_DOUBLE_INT).buffer(data.data(), 1).contiguous());
  CHECK_FALSE(named(MPI_DOUBLE_INT).buffer(data.data(), 2).contiguous());
  CHECK_FALSE(committed(vector(2, 1, -1, named(MPI_INT)))->buffer(&data[1], 1).contiguous());
}

TEST_CASE("a buffer needs a committed type, an address and a count that fits") {
  const int value = 0;
  const Type& type = named(MPI_INT);
  const auto uncommitted = std::make_shared<Type>(contiguous(1, type), Contents{});
  const SharedType sparse = committed(resized(type, 0, largest / 4));
  CHECK(error_of([&] { uncommitted->buffer(&value, 1); }) == MPI_ERR_TYPE);
  CHECK(error_of([&] { type.buffer(nullptr, 1); }) == MPI_ERR_BUFFER);
  CHECK(error_of([&] { type.buffer(nullptr, 0); }) == MPI_SUCCESS);
  CHECK(error_of([&] { type.buffer(&value, -1); }) == MPI_ERR_COUNT);
  CHECK(error_of([&] { type.buffer(&value, largest / 4); }) == MPI_SUCCESS);
  CHECK(error_of([&] { type.buffer(&value, largest / 4 + 1); }) == MPI_ERR_COUNT);
  CHECK(error_of([&] { sparse->buffer(&value, 6); }) == MPI_ERR_COUNT);
}

TEST_CASE("constructors refuse sizes and displacements that overflow") {
  const Type& type = named(MPI_DOUBLE);
  const std::array<Block, 1> far{{{1, largest - 4}}};
  const std::array<Block, 2> apart{{{1, -largest / 2 - 8}, {1, largest / 2 + 8}}};
  const std::array<SubarrayDimension, 2> vast{{{largest / 16, 1, 0}, {4, 1, 0}}};
  CHECK(error_of([&] { contiguous(largest / 4, type); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { hvector(largest / 4, 1, 0, type); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { vector(2, 1, largest / 4, type); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { hindexed(far, type); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { hindexed(apart, type); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { resized(type, largest, 1); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { subarray(vast, MPI_ORDER_C, type); }) == MPI_ERR_ARG);
}

TEST_CASE("constructors refuse arguments that the standard forbids") {
  const Type& type = named(MPI_INT);
  const std::array<SubarrayDimension, 1> outside{{{4, 3, 2}}};
  const std::array<DarrayDimension, 1> short_blocks{{{10, MPI_DISTRIBUTE_BLOCK, 2, 3}}};
  const std::array<DarrayDimension, 1> cyclic{{{10, MPI_DISTRIBUTE_CYCLIC, 2, 3}}};
  CHECK(error_of([&] { contiguous(-1, type); }) == MPI_ERR_COUNT);
  CHECK(error_of([&] { vector(1, -1, 1, type); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { subarray(outside, MPI_ORDER_C, type); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { subarray({}, MPI_ORDER_C, type); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { darray(3, 0, short_blocks, MPI_ORDER_C, type); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { darray(3, 0, cyclic, 0, type); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { darray(6, 0, cyclic, MPI_ORDER_C, type); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { darray(3, 3, cyclic, MPI_ORDER_C, type); }) == MPI_ERR_RANK);
}

TEST_CASE("types nest up to the limit and no deeper") {
  SharedType type = named(MPI_INT).shared_from_this();
  for (int level = 0; level < nesting_limit; ++level) {
    type = committed(duplicate(*type));
  }
  CHECK(error_of([&] { committed(duplicate(*type)); }) == MPI_ERR_TYPE);
}

TEST_CASE("external32 is big-endian, with the standard's sizes") {
  check_external(MPI_INT, 0x01020304, {1, 2, 3, 4});
  check_external(MPI_LONG, -2L, {0xff, 0xff, 0xff, 0xfe});
  check_external(MPI_UNSIGNED_LONG, 0xfffffffeUL, {0xff, 0xff, 0xff, 0xfe});
  check_external(MPI_WCHAR, L'\u20ac', {0x20, 0xac});
  check_external(MPI_DOUBLE, -2.5, {0xc0, 0x04, 0, 0, 0, 0, 0, 0});
  check_external(MPI_C_FLOAT_COMPLEX, std::array{1.0F, -2.0F}, {0x3f, 0x80, 0, 0, 0xc0, 0, 0, 0});
  check_external(MPI_LONG_INT, std::pair{-1L, 7}, {0xff, 0xff, 0xff, 0xff, 0, 0, 0, 7});
  check_external(MPI_LONG_DOUBLE, 1.5L + 0x1p-63L,
                 {0x3f, 0xff, 0x80, 0, 0, 0, 0, 0, 0, 0x02, 0, 0, 0, 0, 0, 0});
}

TEST_CASE("external32 refuses a long that does not fit four bytes") {
  DatatypeFixture fixture;
  const Memory data = Memory::holding(MemoryKind::host, std::vector{0x80000000L});
  const Memory external{MemoryKind::host, 4};
  const Type& type = named(MPI_LONG);
  CHECK(error_of([&] {
          fixture.run(pack_external(fixture.buffer_of(external),
                                    fixture.buffer_of(data, 0, 1, type), type));
        }) == MPI_ERR_CONVERSION);
}

}  // namespace
}  // namespace weft::test
