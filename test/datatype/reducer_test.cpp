// Every operator on every type, on the host and on the GPU, against reference.cpp.
#include "datatype/op/reducer.hpp"

#include <algorithm>
#include <array>
#include <cfenv>

#include "datatype/constructors.hpp"
#include "datatype/fixture.hpp"
#include "datatype/op/host_reduction.hpp"
#include "datatype/reference.hpp"
#include "gpu/context.hpp"
#include "support/catch.hpp"
#include "support/changed_arithmetic.hpp"

namespace weft::test {
namespace {

using namespace datatype;
using Data = std::vector<std::byte>;

// Random operands for one operator and type, and the outcome of reducing them from the left.
struct Problem {
  Problem(const Reference& reference, MPI_Op op, const Type& type, Random& random,
          std::size_t operand_count, std::size_t elements)
      : operands(operand_count, Data(elements * type.size())) {
    for (Data& operand : operands) {
      for (std::size_t offset = 0; offset < operand.size(); offset += type.size()) {
        reference.generate(random, &operand[offset]);
      }
    }
    outcome = operands.front();
    for (std::size_t operand = 1; operand < operand_count; ++operand) {
      for (std::size_t offset = 0; offset < outcome.size(); offset += type.size()) {
        reference.combine(op, &outcome[offset], &operands[operand][offset]);
      }
    }
  }

  std::vector<Data> operands;
  Data outcome;
};

enum class Names { all, first };

template <class Check>
void for_each_reduction(Names names, const Check& check) {
  for (const Reference& reference : references()) {
    for (MPI_Datatype type :
         std::span{reference.types}.first(names == Names::all ? reference.types.size() : 1)) {
      for (MPI_Op op : reference.operators) {
        INFO(named(type).name() << " with operator " << op);
        check(reference, op, named(type));
      }
    }
  }
}

// `result` says which of the three memories gets the outcome; the first two hold the inputs.
void check_apply(DatatypeFixture& fixture, const Reducer& reducer, const Data& left,
                 const Data& right, const Data& outcome, std::array<MemoryKind, 3> kinds,
                 std::size_t result) {
  INFO(kinds[0] << ", " << kinds[1] << " and " << kinds[2] << ", into operand " << result);
  const std::array memories{Memory::holding(kinds[0], left),
                            Memory::holding(kinds[1], right, {.offset = 4}),
                            Memory{kinds[2], outcome.size(), {.offset = 1}}};
  fixture.run(reducer.apply(fixture.buffer_of(memories[result]), fixture.buffer_of(memories[0]),
                            fixture.buffer_of(memories[1])));
  REQUIRE(memories[result].mismatch(outcome) == "");
  REQUIRE(memories[0].mismatch(result == 0 ? outcome : left) == "");
  REQUIRE(memories[1].mismatch(result == 1 ? outcome : right) == "");
}

void check_in_all_places(DatatypeFixture& fixture, const Reducer& reducer, const Data& left,
                         const Data& right, const Data& outcome) {
  for (const MemoryKind first : places()) {
    for (const MemoryKind second : places()) {
      check_apply(fixture, reducer, left, right, outcome, {first, second, first}, 0);
      check_apply(fixture, reducer, left, right, outcome, {first, second, first}, 1);
      for (const MemoryKind third : places()) {
        check_apply(fixture, reducer, left, right, outcome, {first, second, third}, 2);
      }
    }
  }
}

template <class Element>
Data bytes_of(const std::vector<Element>& elements) {
  const base::Bytes bytes = std::as_bytes(std::span{elements});
  return {bytes.begin(), bytes.end()};
}

TEST_CASE("an operator accepts exactly the types that it is defined for") {
  for (const Reference& reference : references()) {
    for (MPI_Op op : {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND,
                      MPI_BOR, MPI_BXOR, MPI_MINLOC, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP}) {
      const bool defined =
          std::count(reference.operators.begin(), reference.operators.end(), op) != 0;
      for (MPI_Datatype type : reference.types) {
        INFO(named(type).name() << " with operator " << op);
        REQUIRE(error_of([&] {
                  return Reducer{*Operator::predefined(op), named(type)};
                }) == (defined ? MPI_SUCCESS : MPI_ERR_OP));
      }
    }
  }
}

TEST_CASE("a predefined operator accepts a derived type only if it is made of one type") {
  const Operator& sum = *Operator::predefined(MPI_SUM);
  const std::array mixed{Member{{1, 0}, &named(MPI_INT)}, Member{{1, 4}, &named(MPI_FLOAT)}};
  CHECK(Reducer{sum, *committed(vector(3, 2, 5, named(MPI_INT)))}.unit_bytes() == sizeof(int));
  CHECK(error_of([&] { return Reducer{sum, *committed(structure(mixed))}; }) == MPI_ERR_OP);
}

TEST_CASE("host reductions are right at any alignment, with each instruction set") {
  Random random{1};
  for_each_reduction(Names::all, [&](const Reference& reference, MPI_Op op, const Type& type) {
    const Problem problem{reference, op, type, random, 2, 211};
    const OpKind op_kind = Operator::predefined(op)->op_kind_on(type);
    for (int set = 0; set <= static_cast<int>(widest_instruction_set()); ++set) {
      const auto offset = static_cast<std::size_t>(random.between(0, 15));
      const std::array memories{
          Memory::holding(MemoryKind::host, problem.operands[0], {.offset = offset}),
          Memory::holding(MemoryKind::host, problem.operands[1]),
          Memory{MemoryKind::host, problem.outcome.size(), {.offset = 3}}};
      const Memory& result = memories[random.between(0, 2)];
      host_reduction(type.map().primitive->scalar, op_kind, static_cast<InstructionSet>(set))(
          result.data(), memories[0].data(), memories[1].data(), result.size());
      REQUIRE(result.mismatch(problem.outcome) == "");
    }
  });
}

TEST_CASE("host reductions round to nearest and keep subnormals, whatever the thread's mode") {
  Random random{5};
  for_each_reduction(Names::first, [&](const Reference& reference, MPI_Op op, const Type& type) {
    const Problem problem{reference, op, type, random, 2, 211};
    Data result(problem.outcome.size());
    {
      const ChangedArithmetic changed;
      Reducer{*Operator::predefined(op), type}.apply_on_host(
          result.data(), problem.operands[0].data(), problem.operands[1].data(), result.size());
      REQUIRE(ChangedArithmetic::is_in_effect());
    }
    REQUIRE(result == problem.outcome);
  });
}

void note_rounding(void* /*left*/, void* right, int* /*length*/, MPI_Datatype* /*type*/) {
  *static_cast<int*>(right) = std::fegetround();
}

TEST_CASE("a user's function runs in the floating-point mode of the call that named it") {
  DatatypeFixture fixture;
  const auto op = std::make_shared<Operator>(note_rounding, true);
  const Reducer reducer = [&] {
    const ChangedArithmetic changed;
    return Reducer{*op, named(MPI_INT)};
  }();
  const Data zero = bytes_of(std::vector{0});
  check_apply(fixture, reducer, zero, zero, bytes_of(std::vector{FE_UPWARD}),
              {MemoryKind::host, MemoryKind::host, MemoryKind::host}, 1);
  CHECK(std::fegetround() == FE_TONEAREST);
}

void check_kernel(DatatypeFixture& fixture, const Reducer& reducer, const Problem& problem,
                  std::size_t offset, std::size_t offset_step) {
  INFO(problem.operands.size() << " inputs, at offset " << offset << " and on by " << offset_step);
  std::vector<Memory> memories;
  std::vector<std::byte*> inputs;
  for (const Data& operand : problem.operands) {
    memories.push_back(Memory::holding(MemoryKind::device, operand, {.offset = offset}));
    inputs.push_back(memories.back().data());
    offset += offset_step;
  }
  const Memory apart{MemoryKind::device, problem.outcome.size(), {.offset = offset}};
  const std::array results{memories.back().data(), apart.data()};
  fixture.run(
      fixture.buffer_of(apart).device->engine().run(reducer.step(inputs, results, apart.size())));
  REQUIRE(apart.mismatch(problem.outcome) == "");
  REQUIRE(memories.back().mismatch(problem.outcome) == "");
}

TEST_CASE("kernels reduce their inputs in order, at any alignment", "[gpu]") {
  REQUIRE(device_count() != 0);
  DatatypeFixture fixture;
  Random random{2};
  for_each_reduction(Names::first, [&](const Reference& reference, MPI_Op op, const Type& type) {
    const Reducer reducer{*Operator::predefined(op), type};
    if (!reducer.has_kernel()) {
      return;
    }
    const std::size_t input_count = random.one_of(std::array<std::size_t, 6>{2, 2, 3, 5, 6, 16});
    const Problem problem{reference, op, type, random, input_count, 77};
    check_kernel(fixture, reducer, problem, 0, 0);
    check_kernel(fixture, reducer, problem, type.size(), 0);
    check_kernel(fixture, reducer, problem, 0, type.size());
    check_kernel(fixture, reducer, problem, 1, random.between(0, 1));
    if (op == MPI_SUM || op == MPI_MAXLOC) {
      const Problem several_tiles{reference, op, type,
                                  random,    2,  2 * gpu::tile_bytes / type.size() + 5};
      check_kernel(fixture, reducer, several_tiles, 0, 0);
      check_kernel(fixture, reducer, several_tiles, type.size(), 0);
    }
  });
}

TEST_CASE("a kernel covers more elements than its grid has threads, and fewer than a vector has",
          "[gpu]") {
  REQUIRE(device_count() != 0);
  DatatypeFixture fixture;
  const Reducer reducer{*Operator::predefined(MPI_BXOR), named(MPI_BYTE)};
  Random random{3};
  Problem problem{references().front(), MPI_BXOR, named(MPI_BYTE), random, 1, 5};
  check_kernel(fixture, reducer, problem, 2, 0);
  problem.outcome = pattern(4, 5 * base::mebibyte + 3);
  problem.operands = {Data(problem.outcome.size()), problem.outcome};
  check_kernel(fixture, reducer, problem, 2, 0);
}

TEST_CASE("operands may lie in any mix of memories, with or without a kernel") {
  DatatypeFixture fixture{GENERATE(Kernels::loaded, Kernels::missing)};
  Random random{4};
  for_each_reduction(Names::first, [&](const Reference& reference, MPI_Op op, const Type& type) {
    if (op == MPI_PROD && (type.handle() == MPI_FLOAT || type.handle() == MPI_LONG_DOUBLE)) {
      const Problem problem{reference, op, type, random, 2, 33};
      check_in_all_places(fixture, Reducer{*Operator::predefined(op), type}, problem.operands[0],
                          problem.operands[1], problem.outcome);
    }
  });
}

// Composes x -> scale * x + shift, which does not commute. The type leaves out `unused`.
struct Affine {
  std::uint64_t scale;
  std::uint64_t unused;
  std::uint64_t shift;
};

struct PackedAffine {
  std::uint64_t scale;
  std::uint64_t shift;
};

template <class Element, class Length>
void compose(void* left, void* right, Length* length, MPI_Datatype* type) {
  const bool as_promised =
      *type == MPI_2DOUBLE_PRECISION && address_bits(left) % 8 == 0 && address_bits(right) % 8 == 0;
  for (Length index = 0; as_promised && index < *length; ++index) {
    const Element& outer = static_cast<const Element*>(left)[index];
    Element& inner = static_cast<Element*>(right)[index];
    inner.shift = outer.scale * inner.shift + outer.shift;
    inner.scale *= outer.scale;
  }
}

// The operator and the type are gone by the time that it is used.
template <class Element, class Length>
Reducer composition() {
  const SharedType type = committed(hvector(2, 1, offsetof(Element, shift), named(MPI_UINT64_T)));
  type->set_handle(MPI_2DOUBLE_PRECISION);
  return {*std::make_shared<Operator>(compose<Element, Length>, false), *type};
}

std::array<Data, 3> composition_problem(std::size_t count) {
  std::vector<PackedAffine> left;
  std::vector<PackedAffine> right;
  std::vector<PackedAffine> outcome;
  for (std::uint64_t index = 0; index < count; ++index) {
    left.push_back({3, index});
    right.push_back({index, 5});
    outcome.push_back({3 * index, 15 + index});
  }
  return {bytes_of(left), bytes_of(right), bytes_of(outcome)};
}

TEST_CASE("a user's function gets aligned, laid-out host data and its type's handle") {
  DatatypeFixture fixture;
  const auto [left, right, outcome] = composition_problem(9);
  check_in_all_places(fixture, composition<Affine, int>(), left, right, outcome);
  check_in_all_places(fixture, composition<PackedAffine, MPI_Count>(), left, right, outcome);
}

TEST_CASE("reductions that are staged in several chunks cover every element") {
  DatatypeFixture fixture;
  const std::array kinds{MemoryKind::host, places().back(), places().back()};
  const auto [left, right, outcome] = composition_problem(70'000);
  check_apply(fixture, composition<Affine, int>(), left, right, outcome, kinds, 1);

  // These elements do not divide a chunk.
  const Reducer maximum{*Operator::predefined(MPI_MAXLOC), named(MPI_LONG_INT)};
  const Data first = pattern(1, 12 * std::size_t{90'000});
  const Data second = pattern(2, first.size());
  Data expected(first.size());
  maximum.apply_on_host(expected.data(), first.data(), second.data(), first.size());
  check_apply(fixture, maximum, first, second, expected, kinds, 0);
}

}  // namespace
}  // namespace weft::test
