#include "rma/network_atomics.hpp"

#include <cstdint>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "datatype/copy.hpp"
#include "datatype/layout.hpp"

namespace weft::rma {
namespace {

using AtomicKind = btl::Atomic::Kind;

// A narrow word is the front of the integer.
Buffer front_of(std::uint64_t& word, std::size_t width) {
  return Buffer::on_host(base::bytes_of(word).first(width));
}

bool adds_integers(const Update& update) {
  return update.operation == datatype::Operation::sum &&
         (update.element.scalar == datatype::Scalar::integer32 ||
          update.element.scalar == datatype::Scalar::integer64);
}

// UCX has bitwise atomics too, but in 1.13 a fetching xor to oneself leaves the wrong value.
std::optional<AtomicKind> native_form(const Update& update) {
  switch (update.kind) {
    case Update::Kind::keep:
      return AtomicKind::add;  // Of the zero that stands for no operand.
    case Update::Kind::replace:
      return AtomicKind::swap;
    case Update::Kind::replace_if_expected:
      return AtomicKind::compare_and_swap;
    case Update::Kind::combine:
      break;
  }
  return adds_integers(update) ? std::optional{AtomicKind::add} : std::nullopt;
}

// Returns what the word held.
base::Task<std::uint64_t> update_word(const Update& update, std::uint64_t operand, std::byte* word,
                                      btl::RemoteRegion& region) {
  const std::size_t width = update.element.bytes;
  if (const std::optional<AtomicKind> kind = native_form(update)) {
    const btl::Atomic atomic{*kind, width, operand, base::read_as<std::uint64_t>(update.expected)};
    co_return co_await region.apply(atomic, word);
  }
  // A wrong guess fails, and fetches a better one.
  btl::Atomic attempt{.kind = AtomicKind::compare_and_swap, .width = width};
  while (true) {
    attempt.operand = attempt.expected;
    apply_on_host(update, {.operand = front_of(operand, width)},
                  front_of(attempt.operand, width).span());
    const std::uint64_t found = co_await region.apply(attempt, word);
    if (std::exchange(attempt.expected, found) == found) {
      co_return found;
    }
  }
}

}  // namespace

base::Task<> apply_with_atomics(Update update, Operands operands, Buffer place,
                                btl::RemoteRegion& region) {
  const std::size_t width = update.element.bytes;
  for (std::size_t done = 0; done < place.bytes; done += width) {
    const Operands these = operands.slice(done, width);
    const Buffer word = datatype::simplified(place.slice(done, width));
    if (!word.contiguous() || datatype::address_bits(word.address) % width != 0) {
      base::fail(MPI_ERR_ARG,
                 "with acc_single_intrinsic, each element must be aligned to its size");
    }
    std::uint64_t operand = 0;
    const Buffer own_operand = front_of(operand, these.operand.bytes);
    co_await datatype::copy(own_operand, these.operand);

    std::uint64_t before = co_await update_word(update, operand, word.address, region);
    const Buffer own_result = front_of(before, these.result.bytes);
    co_await datatype::copy(these.result, own_result);
  }
}

}  // namespace weft::rma
