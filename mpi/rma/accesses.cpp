// A window's puts, gets and accumulates: their checks, and their dispatch to a path.
#include <algorithm>
#include <mutex>
#include <utility>

#include "datatype/copy/copy.hpp"
#include "mpi/rma/window.hpp"

namespace weft::rma {
namespace {

// As with a message, the side that takes the data may have room to spare.
void check_room(std::size_t bytes, const char* source_name, std::size_t room,
                const char* destination_name) {
  if (bytes > room) {
    base::fail(MPI_ERR_TRUNCATE, "the {} has {} bytes, which do not fit the {} of the {}",
               source_name, bytes, room, destination_name);
  }
}

void check_same_elements(const datatype::Type& origin, const datatype::Type& target) {
  const datatype::Primitive* ours = origin.map().primitive;
  const datatype::Primitive* theirs = target.map().primitive;
  if (ours != theirs && (ours == nullptr || theirs == nullptr || ours->scalar != theirs->scalar)) {
    base::fail(MPI_ERR_TYPE, "the origin's and the target's datatypes have different elements");
  }
}

// The bytes between the lowest and the highest that the elements touch, from their origin.
datatype::Interval byte_range_of(const TargetArgs& target_args) {
  const datatype::Interval one = target_args.type.map().true_bounds;
  const std::int64_t last = (target_args.count - 1) * target_args.type.extent();
  return {one.lower + std::min<std::int64_t>(last, 0), one.upper + std::max<std::int64_t>(last, 0)};
}

}  // namespace

void Window::transfer(Direction direction, const Buffer& local, const TargetArgs& target_args,
                      Request request) {
  Buffer target_buffer = target_buffer_of(target_args);
  if (target_args.rank != MPI_PROC_NULL && direction == Direction::put) {
    check_room(local.bytes, "origin", target_buffer.bytes, "target");
    target_buffer.bytes = local.bytes;
  } else {
    check_room(target_buffer.bytes, "target", local.bytes, "origin");
  }
  if (target_buffer.bytes == 0) {
    finish(request);
    return;
  }
  Paths& paths = paths_for_access(target_args.rank);
  paths.transfer(direction, local.slice(0, target_buffer.bytes), target_buffer, is_passive(),
                 request);
  mark_busy(paths);
}

void Window::check_and_accumulate(const OriginArgs& operand, const TargetArgs& target_args,
                                  const datatype::Operator& op, Request request) {
  Buffer target_buffer = target_buffer_of(target_args);
  if (target_args.rank == MPI_PROC_NULL || operand.data.bytes == 0) {
    finish(request);
    return;
  }
  check_room(operand.data.bytes, "origin", target_buffer.bytes, "target");
  check_same_elements(operand.type, target_args.type);
  target_buffer.bytes = operand.data.bytes;
  const Accumulate accumulation = checked_accumulate(op, target_args.type);
  if (!accumulation.takes_operand()) {
    base::fail(MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch");
  }
  issue_accumulate(accumulation, {.operand = operand.data}, target_args, target_buffer, request);
}

void Window::get_accumulate(const OriginArgs& operand, const OriginArgs& result,
                            const TargetArgs& target_args, const datatype::Operator& op,
                            Request request) {
  if (std::byte* plain = plain_target_buffer(result.data, target_args);
      plain != nullptr && recent_.matches(op, target_args.type) && has_recent_elements(operand) &&
      has_recent_elements(result) && operand.data.is_host_span() &&
      (operand.data.bytes == result.data.bytes || !recent_.host.accumulate().takes_operand()) &&
      repeat_accumulate(target_args.rank, operand.data.address, result.data.address,
                        {plain, result.data.bytes})) {
    finish(request);
    return;
  }
  const Buffer target_buffer = target_buffer_of(target_args);
  if (target_buffer.bytes == 0) {
    finish(request);
    return;
  }
  check_room(target_buffer.bytes, "target", result.data.bytes, "result");
  check_same_elements(operand.type, target_args.type);
  check_same_elements(result.type, target_args.type);
  const Accumulate accumulation = checked_accumulate(op, target_args.type);
  if (accumulation.takes_operand() && operand.data.bytes != target_buffer.bytes) {
    base::fail(MPI_ERR_TYPE, "the origin has {} bytes, but the target has {}", operand.data.bytes,
               target_buffer.bytes);
  }
  issue_accumulate(accumulation, {operand.data, result.data.slice(0, target_buffer.bytes)},
                   target_args, target_buffer, request);
}

void Window::compare_and_swap(const Operands& operands, const Buffer& expected,
                              const TargetArgs& target_args) {
  const Buffer target_buffer = target_buffer_of(target_args);
  Accumulate accumulation = Accumulate::comparing(target_args.type);
  if (target_args.rank == MPI_PROC_NULL) {
    return;
  }
  const Buffer kept = Buffer::on_host({accumulation.expected.data(), expected.bytes});
  if (expected.device == nullptr) {
    datatype::copy_on_host(kept, expected);
  } else {
    progress_.run(datatype::copy(kept, expected));
  }
  issue_accumulate(accumulation, operands, target_args, target_buffer, nullptr);
}

// A window with network atomics never uses repeat_accumulate().
Accumulate Window::checked_accumulate(const datatype::Operator& op, const datatype::Type& type) {
  const Accumulate accumulate = Accumulate::of(op, type);
  if (!recent_.matches(op, type) && !window_info_.network_atomics) {
    recent_ = {&op, type.map().primitive, HostAccumulate{accumulate}};
  }
  return accumulate;
}

void Window::issue_accumulate(const Accumulate& accumulate, const Operands& operands,
                              const TargetArgs& target_args, const Buffer& target_buffer,
                              Request request) {
  const Target& target = window_info_.targets[target_args.rank];
  const bool is_plain =
      target.mapped != nullptr && target_buffer.contiguous() && operands.are_host_spans() &&
      target_buffer.bytes <= accumulate.step_bytes(false) && !window_info_.network_atomics;
  if (is_plain && accumulates_are_done(target_args.rank)) {
    const std::unique_lock held = wait_for(target.control->spin_lock, progress_);
    apply_on_host(accumulate, operands,
                  {target.mapped + (target_buffer.address - target.address), target_buffer.bytes});
    finish(request);
    return;
  }
  Paths& paths = paths_for_access(target_args.rank);
  paths.accumulate(accumulate, operands, target_buffer, is_passive(), request);
  mark_busy(paths);
}

// A Buffer in the target's address space. It is empty for MPI_PROC_NULL.
Buffer Window::target_buffer_of(const TargetArgs& target_args) const {
  const std::size_t bytes = target_args.type.packed_bytes(target_args.count);
  if (target_args.rank == MPI_PROC_NULL) {
    return {};
  }
  if (!may_access(target_args.rank)) {
    check_rank(target_args.rank);
    base::fail(MPI_ERR_RMA_SYNC,
               "no access epoch to rank {} is open; open one with a fence, a start or a lock",
               target_args.rank);
  }
  if (bytes == 0) {
    return {};
  }
  const std::byte* start = window_info_.targets[target_args.rank].address;
  return target_args.type.buffer(datatype::displaced(start, checked_offset(target_args)),
                                 target_args.count);
}

// The origin of the target's datatype, in bytes from the start of the target's memory.
std::int64_t Window::checked_offset(const TargetArgs& target_args) const {
  const Target& target = window_info_.targets[target_args.rank];
  const datatype::Interval byte_range = byte_range_of(target_args);
  std::int64_t offset = 0;
  datatype::Interval touched;
  if (__builtin_mul_overflow(target_args.displacement, target.unit, &offset) ||
      __builtin_add_overflow(offset, byte_range.lower, &touched.lower) ||
      __builtin_add_overflow(offset, byte_range.upper, &touched.upper)) {
    base::fail(MPI_ERR_RMA_RANGE, "the displacement {} is outside any window",
               target_args.displacement);
  }
  if (window_info_.flavor == MPI_WIN_FLAVOR_DYNAMIC) {
    // Only the target knows the rest.
    if (std::cmp_less(touched.lower, base::page_bytes())) {
      base::fail(MPI_ERR_RMA_RANGE, "{} is no address, which a dynamic window's displacements are",
                 touched.lower);
    }
  } else if (touched.lower < 0 || std::cmp_greater(touched.upper, target.bytes)) {
    base::fail(MPI_ERR_RMA_RANGE, "bytes {} to {} are outside the window, which has {} on rank {}",
               touched.lower, touched.upper - 1, target.bytes, target_args.rank);
  }
  return offset;
}

// MPI_Win_lock_all locks a rank of another node only when it is first accessed.
Paths& Window::paths_for_access(int rank) {
  if (locks_all_lazily_ && target_access_[rank] == TargetAccess::none) {
    accessible_ranks_.push_back(rank);
    take_lock(rank, LockKind::shared);
  }
  return paths_to(rank);
}

}  // namespace weft::rma
