#include "mpi/rma/network_atomics.hpp"

#include <cstdint>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "datatype/copy/copy.hpp"
#include "datatype/layout.hpp"

namespace weft::rma {
namespace {

using AtomicKind = btl::Atomic::Kind;

// A narrow word is the front of the integer.
Buffer front_of(std::uint64_t& word, std::size_t width) {
  return Buffer::on_host(base::bytes_of(word).first(width));
}

bool adds_integers(const Accumulate& accumulate) {
  return accumulate.operation == datatype::OpKind::sum &&
         (accumulate.element.scalar == datatype::Scalar::integer32 ||
          accumulate.element.scalar == datatype::Scalar::integer64);
}

// UCX has bitwise atomics too, but in 1.13 a fetching xor to oneself leaves the wrong value.
std::optional<AtomicKind> native_form(const Accumulate& accumulate) {
  switch (accumulate.kind) {
    case Accumulate::Kind::no_op:
      return AtomicKind::add;  // Of the zero that stands for no operand.
    case Accumulate::Kind::replace:
      return AtomicKind::swap;
    case Accumulate::Kind::replace_if_expected:
      return AtomicKind::compare_and_swap;
    case Accumulate::Kind::combine:
      break;
  }
  return adds_integers(accumulate) ? std::optional{AtomicKind::add} : std::nullopt;
}

// Returns what the word held.
base::Task<std::uint64_t> accumulate_word(const Accumulate& accumulate, std::uint64_t operand,
                                          std::byte* word, btl::RemoteRegion& region) {
  const std::size_t width = accumulate.element.bytes;
  if (const std::optional<AtomicKind> kind = native_form(accumulate)) {
    const btl::Atomic atomic{*kind, width, operand,
                             base::read_as<std::uint64_t>(accumulate.expected)};
    co_return co_await region.apply(atomic, word);
  }
  // A wrong guess fails, and fetches a better one.
  btl::Atomic attempt{.kind = AtomicKind::compare_and_swap, .width = width};
  while (true) {
    attempt.operand = attempt.expected;
    apply_on_host(accumulate, {.operand = front_of(operand, width)},
                  front_of(attempt.operand, width).span());
    const std::uint64_t found = co_await region.apply(attempt, word);
    if (std::exchange(attempt.expected, found) == found) {
      co_return found;
    }
  }
}

}  // namespace

base::Task<> apply_with_atomics(Accumulate accumulate, Operands operands, Buffer target_buffer,
                                btl::RemoteRegion& region) {
  const std::size_t width = accumulate.element.bytes;
  for (std::size_t done = 0; done < target_buffer.bytes; done += width) {
    const Operands these = operands.slice(done, width);
    const Buffer word = datatype::simplified(target_buffer.slice(done, width));
    if (!word.contiguous() || datatype::address_bits(word.address) % width != 0) {
      base::fail(MPI_ERR_ARG,
                 "with acc_single_intrinsic, each element must be aligned to its size");
    }
    std::uint64_t operand = 0;
    const Buffer own_operand = front_of(operand, these.operand.bytes);
    co_await datatype::copy(own_operand, these.operand);

    std::uint64_t before = co_await accumulate_word(accumulate, operand, word.address, region);
    const Buffer own_result = front_of(before, these.result.bytes);
    co_await datatype::copy(these.result, own_result);
  }
}

}  // namespace weft::rma
