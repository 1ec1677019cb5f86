#include "mpi/rma/hints.hpp"

#include <array>
#include <bit>
#include <string>

#include "base/text.hpp"

namespace weft::rma {
namespace {

constexpr std::string_view alignment_key = "mpi_minimum_memory_alignment";
constexpr std::string_view asserted_kinds_key = "mpi_assert_memory_alloc_kinds";

bool is_switch(std::string_view value) {
  return value == "true" || value == "false";
}

bool is_number(std::string_view value) {
  return base::parse_integer<std::size_t>(value).has_value();
}

bool is_alignment(std::string_view value) {
  constexpr std::size_t largest = std::size_t{1} << 30;
  const std::size_t number = base::parse_integer<std::size_t>(value).value_or(0);
  return std::has_single_bit(number) && number <= largest;
}

bool is_choice_of_operators(std::string_view value) {
  return value == "same_op" || value == "same_op_no_op";
}

bool is_ordering(std::string_view value) {
  if (value == "none") {
    return true;
  }
  while (true) {
    const std::size_t comma = value.find(',');
    const std::string_view pair = base::trim(value.substr(0, comma));
    if (pair != "rar" && pair != "raw" && pair != "war" && pair != "waw") {
      return false;
    }
    if (comma == std::string_view::npos) {
      return true;
    }
    value.remove_prefix(comma + 1);
  }
}

struct Hint {
  std::string_view key;
  std::string_view default_value;  // Empty if it is reported only when given.
  bool (*accepts)(std::string_view value);
  bool only_at_creation = false;
};

constexpr std::array known_hints{
    Hint{"no_locks", "false", is_switch},
    Hint{"accumulate_ordering", "rar,raw,war,waw", is_ordering},
    Hint{"accumulate_ops", "same_op_no_op", is_choice_of_operators},
    Hint{"mpi_accumulate_granularity", "0", is_number},
    Hint{"same_size", "false", is_switch, true},
    Hint{"same_disp_unit", "false", is_switch, true},
    Hint{"alloc_shared_noncontig", "false", is_switch, true},
    Hint{"acc_single_intrinsic", "false", is_switch, true},
    Hint{alignment_key, "", is_alignment, true},
};

}  // namespace

Hints::Hints(const mpi::Info& given, std::string_view memory_kinds) {
  for (const Hint& hint : known_hints) {
    if (!hint.default_value.empty()) {
      values_.set(hint.key, hint.default_value);
    }
  }
  values_.set(mpi::memory_kinds_key, memory_kinds);
  take(given, true);
}

void Hints::update(const mpi::Info& given) {
  take(given, false);
}

std::size_t Hints::alignment() const {
  return base::parse_integer<std::size_t>(values_.find(alignment_key).value_or("")).value_or(1);
}

void Hints::take(const mpi::Info& given, bool at_creation) {
  for (const Hint& hint : known_hints) {
    const std::string_view value = base::trim(given.find(hint.key).value_or(""));
    if ((at_creation || !hint.only_at_creation) && hint.accepts(value)) {
      values_.set(hint.key, value);
    }
  }

  // Kinds of memory are asserted as they are for a communicator.
  const std::string memory_kinds{values_.find(mpi::memory_kinds_key).value_or("")};
  mpi::Hints general;
  general.update(given, memory_kinds);
  const mpi::Info accepted = general.report(memory_kinds);
  if (const auto kinds = accepted.find(asserted_kinds_key)) {
    values_.set(asserted_kinds_key, *kinds);
  }
}

}  // namespace weft::rma
