// Each order in which an origin and a target can meet at an assist slot.
#include "mpi/rma/assist_slot.hpp"

#include "support/catch.hpp"

namespace weft::rma {
namespace {

AssistRequest assist_of(Accumulate::Kind kind, bool fetches) {
  return {.target_buffer = nullptr,
          .bytes = 24,
          .origin = 3,
          .accumulate = {.kind = kind},
          .fetches = fetches};
}

TEST_CASE("an assist request that the target has taken cannot be withdrawn or taken again") {
  const bool is_done = GENERATE(true, false);
  AssistSlot slot{};
  CHECK(slot.take() == nullptr);
  slot.ask(assist_of(Accumulate::Kind::replace, false));
  CHECK(slot.is_asked());

  const AssistRequest* const taken = slot.take();
  REQUIRE(taken != nullptr);
  CHECK(taken->origin == 3);
  CHECK(!slot.withdraw());
  CHECK(slot.take() == nullptr);
  CHECK(!slot.answer().has_value());

  slot.finish(is_done);
  CHECK(slot.answer() == is_done);
  CHECK(slot.take() == nullptr);
  CHECK(!slot.take_withdrawal());
}

TEST_CASE("a withdrawn assist request cannot be taken, and the target learns of it once") {
  AssistSlot slot{};
  slot.ask(assist_of(Accumulate::Kind::replace, false));
  REQUIRE(slot.withdraw());
  CHECK(!slot.is_asked());
  CHECK(slot.take() == nullptr);
  CHECK(slot.take_withdrawal());
  CHECK(!slot.take_withdrawal());
}

TEST_CASE("a target that is late for a withdrawal does not erase the next assist request") {
  AssistSlot slot{};
  slot.ask(assist_of(Accumulate::Kind::replace, false));
  REQUIRE(slot.withdraw());
  slot.ask(assist_of(Accumulate::Kind::no_op, true));
  CHECK(!slot.take_withdrawal());
  const AssistRequest* const taken = slot.take();
  REQUIRE(taken != nullptr);
  CHECK(taken->fetches);
}

TEST_CASE("the inline result of an assist request follows its operand") {
  const AssistSlot slot{};
  const Operands swap = slot.inline_operands(assist_of(Accumulate::Kind::replace, true));
  CHECK(swap.operand.bytes == 24);
  CHECK(swap.result.bytes == 24);
  CHECK(swap.result.address - swap.operand.address == 24);
  CHECK(slot.inline_operands(assist_of(Accumulate::Kind::replace, false)).result.bytes == 0);
  CHECK(slot.inline_operands(assist_of(Accumulate::Kind::no_op, true)).operand.bytes == 0);
}

}  // namespace
}  // namespace weft::rma
