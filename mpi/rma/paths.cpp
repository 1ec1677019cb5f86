#include "mpi/rma/paths.hpp"

#include <mpi.h>

#include <mutex>
#include <utility>

#include "base/os/memcheck.hpp"
#include "datatype/copy/copy.hpp"
#include "diag/profile/path.hpp"
#include "mpi/rma/network_atomics.hpp"
#include "runtime/engine.hpp"
#include "runtime/transports.hpp"

namespace weft::rma {
namespace {

// Up to this size an access costs less in a batch than by itself, and so only the first few before
// a flush, which may be all, are made at once: weft-bench put get accumulate.
constexpr std::size_t small_access_bytes = inline_data_bytes;
constexpr int most_prompt_small_accesses = 2;

Buffer moved(Buffer target_buffer, const std::byte* from, const std::byte* to) {
  const std::uintptr_t distance = datatype::address_bits(to) - datatype::address_bits(from);
  target_buffer.address =
      datatype::displaced(target_buffer.address, static_cast<std::int64_t>(distance));
  return target_buffer;
}

}  // namespace

Paths::Paths(mpi::Communicator& communicator, const WindowInfo& window_info,
             const LocalRegions& local_regions, int rank)
    : engine_{communicator.engine()},
      progress_{engine_.progress()},
      window_info_{window_info},
      local_regions_{local_regions},
      rank_{rank},
      is_self_{rank == communicator.rank()},
      peer_{communicator.group().members()[rank]},
      target_{window_info.targets[rank]},
      direct_{engine_.scheduler()},
      messages_{communicator.context(), rank} {
  if (!is_self_ && target_.control != nullptr && target_.mapped == nullptr && !target_.on_device) {
    if (const base::CmaPeer* memory = engine_.transports().memory_of(peer_)) {
      cma_path_.emplace(communicator, *memory, *target_.control);
    }
  }
}

void Paths::transfer(Direction direction, Buffer local, Buffer target_buffer, bool passive,
                     Request request) {
  const bool puts = direction == Direction::put;
  const bool is_plain = local.is_host_span() && target_buffer.contiguous();
  if (is_plain && suits_cma(target_buffer, passive)) {
    const std::size_t done = puts ? cma_path_->put(local.span(), target_buffer.span())
                                  : cma_path_->get(local.span(), target_buffer.span());
    if (done == target_buffer.bytes) {
      finish(request);
      return;
    }
    local = local.slice(done, target_buffer.bytes - done);
    target_buffer = target_buffer.slice(done, target_buffer.bytes - done);
  }
  if (const std::optional<Buffer> near = mapped(target_buffer, local.device)) {
    direct_.start(puts ? datatype::copy(*near, local) : datatype::copy(local, *near), request);
  } else if (is_plain && target_.control == nullptr && messages_.is_idle() &&
             rdma_region() != nullptr) {
    // An idle message path has also been granted the lock, if there is one.
    has_unflushed_rdma_ = has_unflushed_rdma_ || puts;
    if (!puts) {
      base::mark_initialized(local.span());
    }
    direct_.start(puts ? rdma_region()->put(target_buffer.address, local.span())
                       : rdma_region()->get(local.span(), target_buffer.address),
                  request);
  } else {
    progress_.wait_until([this] { return !messages_.is_congested(); });
    if (puts) {
      messages_.put(local, target_buffer, request);
    } else {
      messages_.get(local, target_buffer, request);
    }
  }
}

void Paths::accumulate(const Accumulate& accumulate, Operands operands, Buffer target_buffer,
                       bool passive, Request request) {
  if (window_info_.network_atomics && is_for_words(accumulate)) {
    accumulate_with_atomics(accumulate, operands, target_buffer, request);
    return;
  }
  if (messages_.is_idle()) {
    gpu::Context* wanted =
        accumulate.takes_operand() ? operands.operand.device : operands.result.device;
    if (const std::optional<Buffer> near = mapped(target_buffer, wanted)) {
      direct_.start(in_order(apply(accumulate, operands, *near, target_.control->spin_lock)),
                    request);
      return;
    }
    if (target_buffer.contiguous() && operands.are_host_spans() &&
        suits_cma(target_buffer, passive)) {
      const std::size_t done = cma_path_->accumulate(accumulate, operands, target_buffer.span());
      if (done == target_buffer.bytes) {
        finish(request);
        return;
      }
      operands = operands.slice(done, target_buffer.bytes - done);
      target_buffer = target_buffer.slice(done, target_buffer.bytes - done);
    }
  }
  progress_.wait_until([this] { return accumulates_are_done() && !messages_.is_congested(); });
  messages_.accumulate(accumulate, operands, target_buffer, target_.on_device, request);
}

void Paths::start_flush() {
  start_rdma_flush();
  messages_.ask_for_confirmation();
}

void Paths::wait() {
  prompt_small_accesses_ = 0;
  direct_.wait(progress_);
  messages_.pending_operations().wait(progress_);
}

base::FirstError Paths::take_failure() {
  base::FirstError failure = direct_.take_failure();
  failure.record(messages_.pending_operations().take_failure());
  return failure;
}

void Paths::finish_direct_work() {
  start_rdma_flush();
  direct_.wait(progress_);
}

bool Paths::is_quiet() {
  return direct_.empty() && messages_.is_idle() && !has_unflushed_rdma_ &&
         prompt_small_accesses_ == 0 && !direct_.has_failure() &&
         !messages_.pending_operations().has_failure();
}

// The buffer in this process. Device memory is mapped into the `wanted` context if there is one.
std::optional<Buffer> Paths::mapped(const Buffer& target_buffer, gpu::Context* wanted) {
  if (is_self_) {
    return local_regions_.locate(target_buffer);
  }
  if (target_.mapped != nullptr) {
    return moved(target_buffer, target_.address, target_.mapped);
  }
  gpu::Context* context = wanted != nullptr ? wanted : window_info_.own.device;
  if (!target_.on_device || context == nullptr || device_mapping(*context) == nullptr) {
    return std::nullopt;
  }
  Buffer near = moved(target_buffer, target_.address, device_mapping(*context));
  near.device = context;
  return near;
}

// Retries after a failure, which may last only while CUDA is blocked.
std::byte* Paths::device_mapping(gpu::Context& context) {
  auto& [mapping, retry_limiter] = device_mappings_[&context];
  if (!mapping && window_info_.device_keys.contains(rank_) && retry_limiter.is_due()) {
    mapping = engine_.transports().device_ipc()->attach(peer_, window_info_.device_keys.at(rank_),
                                                        context);
  }
  return mapping.get();
}

bool Paths::suits_cma(const Buffer& target_buffer, bool passive) {
  if (!cma_path_) {
    return false;
  }
  if (target_buffer.bytes <= small_access_bytes) {
    if (!passive || prompt_small_accesses_ == most_prompt_small_accesses) {
      return false;
    }
    ++prompt_small_accesses_;
  }
  if (window_info_.flavor != MPI_WIN_FLAVOR_DYNAMIC) {
    return true;
  }
  Control& control = *target_.control;
  const std::unique_lock held{control.spin_lock, std::try_to_lock};
  return held && control.attached.covers(target_buffer.span());
}

btl::RemoteRegion* Paths::rdma_region() {
  if (!rdma_region_) {
    const bool has_key = !window_info_.rdma_keys.empty() && !window_info_.rdma_keys[rank_].empty();
    rdma_region_ =
        has_key ? engine_.transports().rdma()->unpack_rkey(peer_, window_info_.rdma_keys[rank_])
                : nullptr;
  }
  return rdma_region_->get();
}

void Paths::accumulate_with_atomics(const Accumulate& accumulate, const Operands& operands,
                                    const Buffer& target_buffer, Request request) {
  btl::RemoteRegion* region = rdma_region();
  if (region == nullptr) {
    const profile::Path network = engine_.transports().network()->path();
    base::fail(MPI_ERR_OTHER, "{} has no atomics for rank {}; leave out acc_single_intrinsic",
               profile::path_names[static_cast<std::size_t>(network)].title, rank_);
  }
  // The lock may not have been granted yet.
  messages_.ask_for_confirmation();
  messages_.pending_operations().wait(progress_);
  direct_.start(in_order(apply_with_atomics(accumulate, operands, target_buffer, *region)),
                request);
}

void Paths::start_rdma_flush() {
  if (std::exchange(has_unflushed_rdma_, false)) {
    direct_.start(rdma_region()->flush());
  }
}

base::Task<> Paths::in_order(base::Task<> accumulate) {
  base::Semaphore::Permit permit{accumulate_order_};
  co_await permit;
  co_await accumulate;
}

}  // namespace weft::rma
