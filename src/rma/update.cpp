#include "rma/update.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/error.hpp"
#include "base/scheduler.hpp"
#include "datatype/copy.hpp"
#include "datatype/reducer.hpp"

namespace weft::rma {
namespace {

Buffer slice_if_present(const Buffer& buffer, std::size_t start, std::size_t length) {
  return buffer.bytes == 0 ? Buffer{} : buffer.slice(start, length);
}

base::Task<bool> holds_expected(const Update& update, const Buffer& place) {
  decltype(Update::expected) present{};
  const Buffer on_host = Buffer::on_host({present.data(), place.bytes});
  co_await datatype::copy(on_host, place);
  co_return present == update.expected;
}

base::Task<> apply_anywhere(const Update& update, const Operands& operands, const Buffer& place) {
  if (operands.result.bytes != 0) {
    co_await datatype::copy(operands.result, place);
  }
  bool replaces = update.kind == Update::Kind::replace;
  if (update.kind == Update::Kind::replace_if_expected) {
    replaces = co_await holds_expected(update, place);
  }
  if (replaces) {
    co_await datatype::copy(place, operands.operand);
  } else if (update.kind == Update::Kind::combine) {
    const datatype::Reducer reducer{update.operation, update.element};
    co_await datatype::reduce_into(reducer, place, operands.operand);
  }
}

}  // namespace

Update Update::of(const datatype::Operator& op, const datatype::Type& type) {
  if (op.is_user()) {
    base::fail(MPI_ERR_OP, "one-sided operations take only predefined operators");
  }
  Update update;
  if (&op == datatype::Operator::predefined(MPI_REPLACE)) {
    update.kind = Kind::replace;
  } else if (&op != datatype::Operator::predefined(MPI_NO_OP)) {
    update.kind = Kind::combine;
    update.operation = op.operation_on(type);
  }
  if (type.map().primitive != nullptr) {
    update.element = *type.map().primitive;
  }
  return update;
}

Update Update::comparing(const datatype::Type& type) {
  const datatype::Primitive* element = type.map().primitive;
  if (element == nullptr || type.size() != element->bytes || type.size() > sizeof expected ||
      element->scalar == datatype::Scalar::long_double) {
    base::fail(MPI_ERR_TYPE, "the datatype must be a predefined integer, logical or byte type");
  }
  return {.kind = Kind::replace_if_expected, .element = *element};
}

std::size_t Update::step_bytes(bool on_device) const {
  const std::size_t limit = on_device ? device_step_bytes : host_step_bytes;
  return limit - limit % element.bytes;
}

Operands Operands::slice(std::size_t start, std::size_t length) const {
  return {slice_if_present(operand, start, length), slice_if_present(result, start, length)};
}

HostUpdate::HostUpdate(const Update& update) : update_{update} {
  if (update.kind == Update::Kind::combine) {
    combine_ = datatype::host_reduction(update.element.scalar, update.operation,
                                        datatype::widest_instruction_set());
  }
}

bool HostUpdate::replace_if_due(const std::byte* operand, base::MutableBytes place) const {
  const bool is_due = update_.kind == Update::Kind::replace ||
                      (update_.kind == Update::Kind::replace_if_expected &&
                       std::memcmp(place.data(), update_.expected.data(), place.size()) == 0);
  if (is_due) {
    std::memmove(place.data(), operand, place.size());
  }
  return is_due;
}

bool apply_on_host(const Update& update, const Operands& operands, base::MutableBytes place) {
  std::byte* const result = operands.result.bytes != 0 ? operands.result.address : nullptr;
  return HostUpdate{update}.apply(operands.operand.address, result, place);
}

base::Task<> apply(Update update, Operands operands, Buffer place, Latch& latch) {
  const std::size_t step = update.step_bytes(place.device != nullptr);
  for (std::size_t done = 0; done < place.bytes; done += step) {
    const std::size_t bytes = std::min(step, place.bytes - done);
    const Operands these = operands.slice(done, bytes);
    const Buffer part = place.slice(done, bytes);

    co_await base::until_peers([&] { return latch.try_lock(); });
    const std::lock_guard held{latch, std::adopt_lock};
    if (part.is_host_span() && these.are_host_spans()) {
      apply_on_host(update, these, part.span());
    } else {
      co_await apply_anywhere(update, these, part);
    }
  }
}

}  // namespace weft::rma
