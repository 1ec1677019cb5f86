// A window's puts, gets and updates: their checks, and the step to a path.
#include <algorithm>
#include <mutex>
#include <utility>

#include "datatype/copy.hpp"
#include "rma/window.hpp"

namespace weft::rma {
namespace {

// As with a message, the side that takes the data may have room to spare.
void check_room(std::size_t bytes, const char* giver, std::size_t room, const char* taker) {
  if (bytes > room) {
    base::fail(MPI_ERR_TRUNCATE, "the {} has {} bytes, which do not fit the {} of the {}", giver,
               bytes, room, taker);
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
datatype::Interval reach_of(const Site& site) {
  const datatype::Interval one = site.type.map().true_bounds;
  const std::int64_t last = (site.count - 1) * site.type.extent();
  return {one.lower + std::min<std::int64_t>(last, 0), one.upper + std::max<std::int64_t>(last, 0)};
}

}  // namespace

void Window::transfer(Direction direction, const Buffer& local, const Site& site, Request request) {
  Buffer place = place_of(site);
  if (site.rank != MPI_PROC_NULL && direction == Direction::put) {
    check_room(local.bytes, "origin", place.bytes, "target");
    place.bytes = local.bytes;
  } else {
    check_room(place.bytes, "target", local.bytes, "origin");
  }
  if (place.bytes == 0) {
    finish(request);
    return;
  }
  Paths& paths = paths_for_access(site.rank);
  paths.transfer(direction, local.slice(0, place.bytes), place, is_passive(), request);
  keep_listed(paths);
}

void Window::check_and_accumulate(const Elements& operand, const Site& site,
                                  const datatype::Operator& op, Request request) {
  Buffer place = place_of(site);
  if (site.rank == MPI_PROC_NULL || operand.data.bytes == 0) {
    finish(request);
    return;
  }
  check_room(operand.data.bytes, "origin", place.bytes, "target");
  check_same_elements(operand.type, site.type);
  place.bytes = operand.data.bytes;
  const Update change = checked_update(op, site.type);
  if (!change.takes_operand()) {
    base::fail(MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch");
  }
  update(change, {.operand = operand.data}, site, place, request);
}

void Window::get_accumulate(const Elements& operand, const Elements& result, const Site& site,
                            const datatype::Operator& op, Request request) {
  if (std::byte* plain = plain_place(result.data, site);
      plain != nullptr && recent_.matches(op, site.type) && has_recent_elements(operand) &&
      has_recent_elements(result) && operand.data.is_host_span() &&
      (operand.data.bytes == result.data.bytes || !recent_.host.update().takes_operand()) &&
      repeat_update(site.rank, operand.data.address, result.data.address,
                    {plain, result.data.bytes})) {
    finish(request);
    return;
  }
  const Buffer place = place_of(site);
  if (place.bytes == 0) {
    finish(request);
    return;
  }
  check_room(place.bytes, "target", result.data.bytes, "result");
  check_same_elements(operand.type, site.type);
  check_same_elements(result.type, site.type);
  const Update change = checked_update(op, site.type);
  if (change.takes_operand() && operand.data.bytes != place.bytes) {
    base::fail(MPI_ERR_TYPE, "the origin has {} bytes, but the target has {}", operand.data.bytes,
               place.bytes);
  }
  update(change, {operand.data, result.data.slice(0, place.bytes)}, site, place, request);
}

void Window::compare_and_swap(const Operands& operands, const Buffer& expected, const Site& site) {
  const Buffer place = place_of(site);
  Update change = Update::comparing(site.type);
  if (site.rank == MPI_PROC_NULL) {
    return;
  }
  const Buffer kept = Buffer::on_host({change.expected.data(), expected.bytes});
  if (expected.device == nullptr) {
    datatype::copy_on_host(kept, expected);
  } else {
    progress_.run(datatype::copy(kept, expected));
  }
  update(change, operands, site, place, nullptr);
}

// Where the network's atomics make the updates, none is repeated by the short way.
Update Window::checked_update(const datatype::Operator& op, const datatype::Type& type) {
  const Update update = Update::of(op, type);
  if (!recent_.matches(op, type) && !territory_.network_atomics) {
    recent_ = {&op, type.map().primitive, HostUpdate{update}};
  }
  return update;
}

void Window::update(const Update& update, const Operands& operands, const Site& site,
                    const Buffer& place, Request request) {
  const Target& target = territory_.targets[site.rank];
  const bool is_plain = target.mapped != nullptr && place.contiguous() &&
                        operands.are_host_spans() && place.bytes <= update.step_bytes(false) &&
                        !territory_.network_atomics;
  if (is_plain && updates_are_done(site.rank)) {
    const std::unique_lock held = wait_for(target.control->latch, progress_);
    apply_on_host(update, operands,
                  {target.mapped + (place.address - target.address), place.bytes});
    finish(request);
    return;
  }
  Paths& paths = paths_for_access(site.rank);
  paths.update(update, operands, place, is_passive(), request);
  keep_listed(paths);
}

// The site as a Buffer of the target's. It is empty for MPI_PROC_NULL.
Buffer Window::place_of(const Site& site) const {
  const std::size_t bytes = site.type.packed_bytes(site.count);
  if (site.rank == MPI_PROC_NULL) {
    return {};
  }
  if (!may_access(site.rank)) {
    check_rank(site.rank);
    base::fail(MPI_ERR_RMA_SYNC,
               "no access epoch to rank {} is open; open one with a fence, a start or a lock",
               site.rank);
  }
  if (bytes == 0) {
    return {};
  }
  const std::byte* start = territory_.targets[site.rank].address;
  return site.type.buffer(datatype::displaced(start, checked_offset(site)), site.count);
}

// The site's origin, in bytes from the start of the target's memory.
std::int64_t Window::checked_offset(const Site& site) const {
  const Target& target = territory_.targets[site.rank];
  const datatype::Interval reach = reach_of(site);
  std::int64_t offset = 0;
  datatype::Interval touched;
  if (__builtin_mul_overflow(site.displacement, target.unit, &offset) ||
      __builtin_add_overflow(offset, reach.lower, &touched.lower) ||
      __builtin_add_overflow(offset, reach.upper, &touched.upper)) {
    base::fail(MPI_ERR_RMA_RANGE, "the displacement {} is outside any window", site.displacement);
  }
  if (territory_.flavor == MPI_WIN_FLAVOR_DYNAMIC) {
    // Only the target knows the rest.
    if (std::cmp_less(touched.lower, base::page_bytes())) {
      base::fail(MPI_ERR_RMA_RANGE, "{} is no address, which a dynamic window's displacements are",
                 touched.lower);
    }
  } else if (touched.lower < 0 || std::cmp_greater(touched.upper, target.bytes)) {
    base::fail(MPI_ERR_RMA_RANGE, "bytes {} to {} are outside the window, which has {} on rank {}",
               touched.lower, touched.upper - 1, target.bytes, site.rank);
  }
  return offset;
}

// MPI_Win_lock_all locks a rank of another node only when it is first accessed.
Paths& Window::paths_for_access(int rank) {
  if (locks_all_lazily_ && rights_[rank] == Right::none) {
    entitled_.push_back(rank);
    take_lock(rank, LockKind::shared);
  }
  return paths_to(rank);
}

}  // namespace weft::rma
