#include "mpi/rma/accumulate.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/async/scheduler.hpp"
#include "base/error.hpp"
#include "datatype/copy/copy.hpp"
#include "datatype/op/reducer.hpp"

namespace weft::rma {
namespace {

Buffer slice_if_present(const Buffer& buffer, std::size_t start, std::size_t length) {
  return buffer.bytes == 0 ? Buffer{} : buffer.slice(start, length);
}

base::Task<bool> holds_expected(const Accumulate& accumulate, const Buffer& target_buffer) {
  decltype(Accumulate::expected) present{};
  const Buffer on_host = Buffer::on_host({present.data(), target_buffer.bytes});
  co_await datatype::copy(on_host, target_buffer);
  co_return present == accumulate.expected;
}

base::Task<> apply_anywhere(const Accumulate& accumulate, const Operands& operands,
                            const Buffer& target_buffer) {
  if (operands.result.bytes != 0) {
    co_await datatype::copy(operands.result, target_buffer);
  }
  bool replaces = accumulate.kind == Accumulate::Kind::replace;
  if (accumulate.kind == Accumulate::Kind::replace_if_expected) {
    replaces = co_await holds_expected(accumulate, target_buffer);
  }
  if (replaces) {
    co_await datatype::copy(target_buffer, operands.operand);
  } else if (accumulate.kind == Accumulate::Kind::combine) {
    const datatype::Reducer reducer{accumulate.operation, accumulate.element};
    co_await datatype::reduce_into(reducer, target_buffer, operands.operand);
  }
}

}  // namespace

Accumulate Accumulate::of(const datatype::Operator& op, const datatype::Type& type) {
  if (op.is_user()) {
    base::fail(MPI_ERR_OP, "one-sided operations take only predefined operators");
  }
  Accumulate accumulate;
  if (&op == datatype::Operator::predefined(MPI_REPLACE)) {
    accumulate.kind = Kind::replace;
  } else if (&op != datatype::Operator::predefined(MPI_NO_OP)) {
    accumulate.kind = Kind::combine;
    accumulate.operation = op.op_kind_on(type);
  }
  if (type.map().primitive != nullptr) {
    accumulate.element = *type.map().primitive;
  }
  return accumulate;
}

Accumulate Accumulate::comparing(const datatype::Type& type) {
  const datatype::Primitive* element = type.map().primitive;
  if (element == nullptr || type.size() != element->bytes || type.size() > sizeof expected ||
      element->scalar == datatype::Scalar::long_double) {
    base::fail(MPI_ERR_TYPE, "the datatype must be a predefined integer, logical or byte type");
  }
  return {.kind = Kind::replace_if_expected, .element = *element};
}

std::size_t Accumulate::step_bytes(bool on_device) const {
  const std::size_t limit = on_device ? device_step_bytes : host_step_bytes;
  return limit - limit % element.bytes;
}

Operands Operands::slice(std::size_t start, std::size_t length) const {
  return {slice_if_present(operand, start, length), slice_if_present(result, start, length)};
}

HostAccumulate::HostAccumulate(const Accumulate& accumulate) : accumulate_{accumulate} {
  if (accumulate.kind == Accumulate::Kind::combine) {
    combine_ = datatype::host_reduction(accumulate.element.scalar, accumulate.operation,
                                        datatype::widest_instruction_set());
  }
}

bool HostAccumulate::replace_if_due(const std::byte* operand,
                                    base::MutableBytes target_buffer) const {
  const bool is_due =
      accumulate_.kind == Accumulate::Kind::replace ||
      (accumulate_.kind == Accumulate::Kind::replace_if_expected &&
       std::memcmp(target_buffer.data(), accumulate_.expected.data(), target_buffer.size()) == 0);
  if (is_due) {
    std::memmove(target_buffer.data(), operand, target_buffer.size());
  }
  return is_due;
}

bool apply_on_host(const Accumulate& accumulate, const Operands& operands,
                   base::MutableBytes target_buffer) {
  std::byte* const result = operands.result.bytes != 0 ? operands.result.address : nullptr;
  return HostAccumulate{accumulate}.apply(operands.operand.address, result, target_buffer);
}

base::Task<> apply(Accumulate accumulate, Operands operands, Buffer target_buffer,
                   SpinLock& spin_lock) {
  const std::size_t step = accumulate.step_bytes(target_buffer.device != nullptr);
  for (std::size_t done = 0; done < target_buffer.bytes; done += step) {
    const std::size_t bytes = std::min(step, target_buffer.bytes - done);
    const Operands these = operands.slice(done, bytes);
    const Buffer part = target_buffer.slice(done, bytes);

    co_await base::until_peers([&] { return spin_lock.try_lock(); });
    const std::lock_guard held{spin_lock, std::adopt_lock};
    if (part.is_host_span() && these.are_host_spans()) {
      apply_on_host(accumulate, these, part.span());
    } else {
      co_await apply_anywhere(accumulate, these, part);
    }
  }
}

}  // namespace weft::rma
