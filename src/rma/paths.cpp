#include "rma/paths.hpp"

#include <mpi.h>

#include <mutex>
#include <utility>

#include "base/memcheck.hpp"
#include "datatype/copy.hpp"
#include "rma/network_atomics.hpp"
#include "runtime/engine.hpp"
#include "runtime/transports.hpp"

namespace weft::rma {
namespace {

// Up to this size an access costs less in a batch than by itself, and so only the first few before
// a flush, which may be all, are made at once: weft-bench put get accumulate.
constexpr std::size_t small_access_bytes = inline_data_bytes;
constexpr int most_prompt_small_accesses = 2;

Buffer moved(Buffer place, const std::byte* from, const std::byte* to) {
  const std::uintptr_t distance = datatype::address_bits(to) - datatype::address_bits(from);
  place.address = datatype::displaced(place.address, static_cast<std::int64_t>(distance));
  return place;
}

}  // namespace

Paths::Paths(runtime::Communicator& communicator, const Territory& territory,
             const Exposure& exposure, int rank)
    : engine_{communicator.engine()},
      progress_{engine_.progress()},
      territory_{territory},
      exposure_{exposure},
      rank_{rank},
      is_self_{rank == communicator.rank()},
      peer_{communicator.group().members()[rank]},
      target_{territory.targets[rank]},
      direct_{engine_.scheduler()},
      messages_{communicator.context(), rank} {
  if (!is_self_ && target_.control != nullptr && target_.mapped == nullptr && !target_.on_device) {
    if (const btl_shm::PeerMemory* memory = engine_.transports().memory_of(peer_)) {
      neighbour_.emplace(communicator, *memory, *target_.control);
    }
  }
}

void Paths::transfer(Direction direction, Buffer local, Buffer place, bool passive,
                     Request request) {
  const bool puts = direction == Direction::put;
  const bool is_plain = local.is_host_span() && place.contiguous();
  if (is_plain && suits_neighbour(place, passive)) {
    const std::size_t done = puts ? neighbour_->put(local.span(), place.span())
                                  : neighbour_->get(local.span(), place.span());
    if (done == place.bytes) {
      finish(request);
      return;
    }
    local = local.slice(done, place.bytes - done);
    place = place.slice(done, place.bytes - done);
  }
  if (const std::optional<Buffer> near = mapped(place, local.device)) {
    direct_.start(puts ? datatype::copy(*near, local) : datatype::copy(local, *near), request);
  } else if (is_plain && target_.control == nullptr && messages_.is_idle() &&
             rdma_region() != nullptr) {
    // An idle message path has also been granted the lock, if there is one.
    has_unflushed_rdma_ = has_unflushed_rdma_ || puts;
    if (!puts) {
      base::mark_initialized(local.span());
    }
    direct_.start(puts ? rdma_region()->put(place.address, local.span())
                       : rdma_region()->get(local.span(), place.address),
                  request);
  } else {
    progress_.wait_until([this] { return !messages_.is_congested(); });
    if (puts) {
      messages_.put(local, place, request);
    } else {
      messages_.get(local, place, request);
    }
  }
}

void Paths::update(const Update& update, Operands operands, Buffer place, bool passive,
                   Request request) {
  if (territory_.network_atomics && is_for_words(update)) {
    update_with_atomics(update, operands, place, request);
    return;
  }
  if (messages_.is_idle()) {
    gpu::Context* wanted =
        update.takes_operand() ? operands.operand.device : operands.result.device;
    if (const std::optional<Buffer> near = mapped(place, wanted)) {
      direct_.start(in_turn(apply(update, operands, *near, target_.control->latch)), request);
      return;
    }
    if (place.contiguous() && operands.are_host_spans() && suits_neighbour(place, passive)) {
      const std::size_t done = neighbour_->update(update, operands, place.span());
      if (done == place.bytes) {
        finish(request);
        return;
      }
      operands = operands.slice(done, place.bytes - done);
      place = place.slice(done, place.bytes - done);
    }
  }
  progress_.wait_until([this] { return updates_are_done() && !messages_.is_congested(); });
  messages_.update(update, operands, place, target_.on_device, request);
}

void Paths::start_flush() {
  start_rdma_flush();
  messages_.ask_for_confirmation();
}

void Paths::wait() {
  prompt_small_accesses_ = 0;
  direct_.wait(progress_);
  messages_.backlog().wait(progress_);
}

base::Failure Paths::take_failure() {
  base::Failure failure = direct_.take_failure();
  failure.record(messages_.backlog().take_failure());
  return failure;
}

void Paths::finish_direct_work() {
  start_rdma_flush();
  direct_.wait(progress_);
}

bool Paths::is_quiet() {
  return direct_.empty() && messages_.is_idle() && !has_unflushed_rdma_ &&
         prompt_small_accesses_ == 0 && !direct_.has_failure() &&
         !messages_.backlog().has_failure();
}

// The place in this process. Device memory is mapped into the `wanted` context if there is one.
std::optional<Buffer> Paths::mapped(const Buffer& place, gpu::Context* wanted) {
  if (is_self_) {
    return exposure_.locate(place);
  }
  if (target_.mapped != nullptr) {
    return moved(place, target_.address, target_.mapped);
  }
  gpu::Context* context = wanted != nullptr ? wanted : territory_.own.device;
  if (!target_.on_device || context == nullptr || device_mapping(*context) == nullptr) {
    return std::nullopt;
  }
  Buffer near = moved(place, target_.address, device_mapping(*context));
  near.device = context;
  return near;
}

// Asks again after a refusal, which may last only while CUDA is blocked.
std::byte* Paths::device_mapping(gpu::Context& context) {
  auto& [mapping, retry] = device_mappings_[&context];
  if (!mapping && territory_.device_keys.contains(rank_) && retry.is_due()) {
    mapping = engine_.transports().remote_memory()->attach(peer_, territory_.device_keys.at(rank_),
                                                           context);
  }
  return mapping.get();
}

bool Paths::suits_neighbour(const Buffer& place, bool passive) {
  if (!neighbour_) {
    return false;
  }
  if (place.bytes <= small_access_bytes) {
    if (!passive || prompt_small_accesses_ == most_prompt_small_accesses) {
      return false;
    }
    ++prompt_small_accesses_;
  }
  if (territory_.flavor != MPI_WIN_FLAVOR_DYNAMIC) {
    return true;
  }
  Control& control = *target_.control;
  const std::unique_lock held{control.latch, std::try_to_lock};
  return held && control.attached.covers(place.span());
}

btl::RemoteRegion* Paths::rdma_region() {
  if (!rdma_region_) {
    const bool has_key = !territory_.rdma_keys.empty() && !territory_.rdma_keys[rank_].empty();
    rdma_region_ =
        has_key ? engine_.transports().rdma()->reach(peer_, territory_.rdma_keys[rank_]) : nullptr;
  }
  return rdma_region_->get();
}

void Paths::update_with_atomics(const Update& update, const Operands& operands, const Buffer& place,
                                Request request) {
  btl::RemoteRegion* region = rdma_region();
  if (region == nullptr) {
    base::fail(MPI_ERR_OTHER, "UCX has no atomics for rank {}; leave out acc_single_intrinsic",
               rank_);
  }
  // The lock may not have been granted yet.
  messages_.ask_for_confirmation();
  messages_.backlog().wait(progress_);
  direct_.start(in_turn(apply_with_atomics(update, operands, place, *region)), request);
}

void Paths::start_rdma_flush() {
  if (std::exchange(has_unflushed_rdma_, false)) {
    direct_.start(rdma_region()->flush());
  }
}

base::Task<> Paths::in_turn(base::Task<> update) {
  base::Semaphore::Permit turn{update_line_};
  co_await turn;
  co_await update;
}

}  // namespace weft::rma
