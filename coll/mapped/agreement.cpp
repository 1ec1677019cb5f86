#include "coll/mapped/agreement.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "btl/device_ipc.hpp"
#include "coll/values.hpp"
#include "datatype/op/reducer.hpp"
#include "diag/profile/counters.hpp"
#include "gpu/context.hpp"

namespace weft::coll {
namespace {

// Up to this many bytes in all the buffers, one kernel is faster than one on every rank: weft-bench
// allreduce --buffers device, under MPS.
constexpr std::size_t most_bytes_for_one_worker = 512 * base::kibibyte;

// From worst to best. Small device data is `not_yet_reused` until it has been seen often enough.
enum class MapStatus : char { unmappable, not_yet_reused, mappable };

struct Exposed {
  btl::MemoryKey key;
  std::size_t bytes;
};

// What each rank tells the others.
struct RankBuffers {
  Exposed input;
  Exposed output;
  std::size_t args_bytes;
  gpu::cu::Uuid gpu;
  base::Nanoseconds resident_since;
  bool is_time_sliced;
  bool in_place;
  MapStatus map_status;
};

enum class Outcome : char { done, failed, unattached };

gpu::Context* context_of(const Args& args) {
  return args.input.bytes != 0 ? args.input.device : args.output.device;
}

bool expose(btl::DeviceIpc& memory, const Buffer& buffer, const gpu::Context& context,
            Exposed& exposed) {
  if (buffer.bytes == 0) {
    return true;
  }
  const auto key = buffer.device == &context ? memory.expose(buffer) : std::nullopt;
  exposed = {key.value_or(btl::MemoryKey{}), buffer.bytes};
  return key.has_value();
}

// Whether staging would do, and the user has not asked for mapping.
bool may_stage_instead(const Call& call, const Args& args) {
  return args.bytes <= call.team().stage_limit() &&
         call.team().resources().forced(args.collective) == nullptr;
}

bool are_worth_mapping(btl::DeviceIpc& memory, const Args& args) {
  bool all_reused = true;
  for (const Buffer* buffer : {&args.input, &args.output}) {
    all_reused &= buffer->device == nullptr || memory.worth_mapping(*buffer);
  }
  return all_reused;
}

RankBuffers describe_buffers(Call& call, const Args& args) {
  gpu::Context* context = context_of(args);
  if (call.failed() || context == nullptr || !context->has_kernels()) {
    return {};
  }
  RankBuffers rank_buffers{.args_bytes = args.bytes,
                           .gpu = context->uuid(),
                           .resident_since = context->last_active().since(),
                           .is_time_sliced = context->is_time_sliced(),
                           .in_place = args.in_place};
  btl::DeviceIpc& memory = *call.team().resources().device_ipc();
  try {
    if (may_stage_instead(call, args) && !are_worth_mapping(memory, args)) {
      rank_buffers.map_status = MapStatus::not_yet_reused;
    } else if (expose(memory, args.input, *context, rank_buffers.input) &&
               expose(memory, args.output, *context, rank_buffers.output)) {
      rank_buffers.map_status = MapStatus::mappable;
    }
  } catch (...) {
    call.record(base::current_error());
  }
  return rank_buffers;
}

MapStatus map_status_of_all(const std::vector<RankBuffers>& all_buffers, const Args& args) {
  MapStatus worst = MapStatus::mappable;
  for (const RankBuffers& rank_buffers : all_buffers) {
    worst = std::min(worst, rank_buffers.args_bytes == args.bytes ? rank_buffers.map_status
                                                                  : MapStatus::unmappable);
  }
  return worst;
}

// Who does each rank's task.
class WorkAssignment {
 public:
  WorkAssignment(const std::vector<RankBuffers>& all_buffers, Kernels kernels)
      : all_buffers_{all_buffers} {
    std::size_t bytes = 0;
    for (const RankBuffers& rank_buffers : all_buffers) {
      bytes += rank_buffers.input.bytes + rank_buffers.output.bytes;
    }
    has_one_worker_ = kernels == Kernels::shared && bytes <= most_bytes_for_one_worker;
  }

  // Of the ranks that can work for `rank`, the one whose context is likeliest to be resident.
  Rank worker_for(Rank rank) const {
    Rank worker = rank;
    for (Rank other = 0; std::cmp_less(other, all_buffers_.size()); ++other) {
      if (can_work_for(other, rank) && priority_of(other) > priority_of(worker)) {
        worker = other;
      }
    }
    return worker;
  }

  // Whether one worker could overwrite an input while another is unable to do its part.
  bool may_overwrite_inputs() const {
    bool several_workers = false;
    for (Rank rank = 1; std::cmp_less(rank, all_buffers_.size()); ++rank) {
      several_workers = several_workers || !can_work_for(0, rank);
    }
    return several_workers && std::ranges::any_of(all_buffers_, &RankBuffers::in_place);
  }

 private:
  bool can_work_for(Rank one, Rank other) const {
    return has_one_worker_ ||
           (all_buffers_[one].is_time_sliced && all_buffers_[other].is_time_sliced &&
            all_buffers_[one].gpu == all_buffers_[other].gpu);
  }

  std::pair<base::Nanoseconds, Rank> priority_of(Rank rank) const {
    return {all_buffers_[rank].is_time_sliced ? all_buffers_[rank].resident_since : 0, rank};
  }

  const std::vector<RankBuffers>& all_buffers_;
  bool has_one_worker_;
};

// One worker's mappings of all the buffers.
class Mappings {
 public:
  Mappings(Call& call, const Args& args) : call_{call}, args_{args} {}

  bool attach(const std::vector<RankBuffers>& all_buffers) {
    members_.reserve(all_buffers.size());
    ipc_mappings_.reserve(2 * all_buffers.size());
    try {
      for (Rank rank = 0; rank < call_.size(); ++rank) {
        const RankBuffers& rank_buffers = all_buffers[rank];
        members_.push_back({bytes_of(rank, rank_buffers.input, args_.input),
                            bytes_of(rank, rank_buffers.output, args_.output),
                            rank_buffers.in_place});
      }
    } catch (...) {
      call_.record(base::current_error());
      return false;
    }
    return std::ranges::find(ipc_mappings_, nullptr) == ipc_mappings_.end();
  }

  // Runs of consecutive ranks go together, so that their shares make one kernel.
  Task<> work(const WorkAssignment& assignment, EnqueueWork enqueue_work) {
    PeerBuffers buffers{args_, std::move(members_),
                        context_of(args_)->stream(gpu::StreamKind::on_device)};
    for (Rank first = 0, end = 0; first < call_.size(); first = end + 1) {
      end = first;
      while (end < call_.size() && assignment.worker_for(end) == call_.rank()) {
        ++end;
      }
      if (end != first) {
        enqueue_work(buffers, first, end - first);
      }
    }
    co_await buffers.finish();
    ipc_mappings_.clear();
  }

 private:
  base::MutableBytes bytes_of(Rank rank, const Exposed& exposed, const Buffer& own) {
    if (exposed.bytes == 0) {
      return {};
    }
    if (rank == call_.rank()) {
      return own.span();
    }
    const boot::Peer owner = call_.team().context().members()[rank].peer;
    btl::DeviceIpc& memory = *call_.team().resources().device_ipc();
    const btl::IpcMapping& start =
        ipc_mappings_.emplace_back(memory.attach(owner, exposed.key, *context_of(args_)));
    return {start.get(), start ? exposed.bytes : 0};
  }

  Call& call_;
  const Args& args_;
  std::vector<PeerBuffers::Member> members_;
  std::vector<btl::IpcMapping> ipc_mappings_;
};

bool contains(const std::vector<Outcome>& outcomes, Outcome outcome) {
  return std::ranges::find(outcomes, outcome) != outcomes.end();
}

// Returns false if some worker cannot map the buffers.
Task<bool> work_together(Call& call, const Args& args, const std::vector<RankBuffers>& all_buffers,
                         EnqueueWork enqueue_work, Kernels kernels) {
  const WorkAssignment assignment{all_buffers, kernels};
  const bool is_worker = assignment.worker_for(call.rank()) == call.rank();
  Mappings mappings{call, args};
  Outcome own = !is_worker || mappings.attach(all_buffers) ? Outcome::done : Outcome::unattached;
  if (assignment.may_overwrite_inputs()) {
    const std::vector<Outcome> attempts = co_await allgather_values(call.for_agreement(), own);
    if (contains(attempts, Outcome::unattached)) {
      co_return false;
    }
  }

  profile::TransferTimer transfer_timer{profile::Path::mapped};
  if (is_worker && own == Outcome::done) {
    co_await call.attempt(mappings.work(assignment, enqueue_work));
    own = call.failed() ? Outcome::failed : Outcome::done;
  }
  const std::vector<Outcome> outcomes = co_await allgather_values(call.for_agreement(), own);
  if (contains(outcomes, Outcome::unattached)) {
    co_return false;
  }
  if (const auto failed = std::ranges::find(outcomes, Outcome::failed); failed != outcomes.end()) {
    call.record({MPI_ERR_OTHER,
                 base::format("the collective failed on rank {}", failed - outcomes.begin())});
  }
  transfer_timer.arrived(args.output.bytes);
  context_of(args)->last_active().note_return();
  co_return true;
}

}  // namespace

Task<bool> run_mapped(Call& call, const Args& args, EnqueueWork enqueue_work, bool eligible,
                      Kernels kernels) {
  if (args.reducer != nullptr && !args.reducer->has_kernel()) {
    co_return false;
  }
  const RankBuffers own = eligible ? describe_buffers(call, args) : RankBuffers{};
  const std::vector<RankBuffers> all_buffers = co_await allgather_values(call.for_agreement(), own);
  const MapStatus map_status = map_status_of_all(all_buffers, args);
  bool done = false;
  if (map_status == MapStatus::mappable) {
    done = co_await work_together(call, args, all_buffers, enqueue_work, kernels);
  }
  if (call.form() == Form::blocking) {
    call.team()
        .probe_backoff(args.collective)
        .record(done || map_status == MapStatus::not_yet_reused);
  }
  co_return done;
}

}  // namespace weft::coll
