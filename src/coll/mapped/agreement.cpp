#include "coll/mapped/agreement.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "btl/remote_memory.hpp"
#include "coll/values.hpp"
#include "datatype/reducer.hpp"
#include "gpu/context.hpp"
#include "profile/counters.hpp"

namespace weft::coll {
namespace {

struct Exposed {
  btl::MemoryKey key;
  std::size_t bytes;
};

// What each rank tells the others.
struct Card {
  Exposed input;
  Exposed output;
  std::size_t job_bytes;
  gpu::cu::Uuid gpu;
  base::Nanoseconds resident_since;
  bool takes_turns;
  bool in_place;
  bool mappable;
};

enum class Outcome : char { done, failed };

gpu::Context* context_of(const Job& job) {
  return job.input.bytes != 0 ? job.input.device : job.output.device;
}

bool expose(btl::RemoteMemory& memory, const Buffer& buffer, const gpu::Context& context,
            Exposed& exposed) {
  if (buffer.bytes == 0) {
    return true;
  }
  const auto key = buffer.device == &context ? memory.expose(buffer) : std::nullopt;
  exposed = {key.value_or(btl::MemoryKey{}), buffer.bytes};
  return key.has_value();
}

Card card_for(Call& call, const Job& job) {
  gpu::Context* context = context_of(job);
  if (call.failed() || context == nullptr || !context->has_kernels()) {
    return {};
  }
  Card card{.job_bytes = job.bytes,
            .gpu = context->uuid(),
            .resident_since = context->residency().since(),
            .takes_turns = context->takes_turns(),
            .in_place = job.in_place};
  btl::RemoteMemory& memory = *call.team().resources().remote_memory();
  try {
    card.mappable = expose(memory, job.input, *context, card.input) &&
                    expose(memory, job.output, *context, card.output);
  } catch (...) {
    call.record(base::current_error());
  }
  return card;
}

// A rank does its own task, unless it takes turns with one that is likelier to have the GPU.
Rank worker_for(Rank rank, const std::vector<Card>& cards) {
  Rank worker = rank;
  for (Rank other = 0; std::cmp_less(other, cards.size()); ++other) {
    const bool same_turns =
        cards[rank].takes_turns && cards[other].takes_turns && cards[rank].gpu == cards[other].gpu;
    if (same_turns && std::pair{cards[other].resident_since, other} >
                          std::pair{cards[worker].resident_since, worker}) {
      worker = other;
    }
  }
  return worker;
}

// One worker's mappings of all the buffers.
class Mappings {
 public:
  Mappings(Call& call, const Job& job) : call_{call}, job_{job} {}

  bool attach(const std::vector<Card>& cards) {
    members_.reserve(cards.size());
    attachments_.reserve(2 * cards.size());
    try {
      for (Rank rank = 0; rank < call_.size(); ++rank) {
        const Card& card = cards[rank];
        members_.push_back({bytes_of(rank, card.input, job_.input),
                            bytes_of(rank, card.output, job_.output), card.in_place});
      }
    } catch (...) {
      call_.record(base::current_error());
      return false;
    }
    return std::ranges::find(attachments_, nullptr) == attachments_.end();
  }

  // Runs of neighbouring ranks go together, so that their shares make one kernel.
  Task<> work(const std::vector<Card>& cards, Tasks tasks) {
    Workbench bench{job_, std::move(members_), context_of(job_)->stream(gpu::Lane::on_device)};
    for (Rank first = 0, end = 0; first < call_.size(); first = end + 1) {
      end = first;
      while (end < call_.size() && worker_for(end, cards) == call_.rank()) {
        ++end;
      }
      if (end != first) {
        tasks(bench, first, end - first);
      }
    }
    co_await bench.finish();
    attachments_.clear();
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
    btl::RemoteMemory& memory = *call_.team().resources().remote_memory();
    const btl::Attachment& start =
        attachments_.emplace_back(memory.attach(owner, exposed.key, *context_of(job_)));
    return {start.get(), start ? exposed.bytes : 0};
  }

  Call& call_;
  const Job& job_;
  std::vector<Workbench::Member> members_;
  std::vector<btl::Attachment> attachments_;
};

// The first rank that did not succeed, if there is one. It is also a barrier.
Task<std::optional<Rank>> first_failure(const Call& call, bool succeeded) {
  const Outcome own = succeeded ? Outcome::done : Outcome::failed;
  const std::vector<Outcome> outcomes = co_await allgather_values(call.for_agreement(), own);
  const auto failed = std::ranges::find(outcomes, Outcome::failed);
  if (failed == outcomes.end()) {
    co_return std::nullopt;
  }
  co_return static_cast<Rank>(failed - outcomes.begin());
}

}  // namespace

Task<bool> run_mapped(Call& call, const Job& job, Tasks tasks, bool willing) {
  if (job.reducer != nullptr && !job.reducer->has_kernel()) {
    co_return false;
  }
  const Card own = willing ? card_for(call, job) : Card{};
  const std::vector<Card> cards = co_await allgather_values(call.for_agreement(), own);
  if (!std::ranges::all_of(
          cards, [&](const Card& card) { return card.mappable && card.job_bytes == job.bytes; })) {
    co_return false;
  }

  const bool is_worker = worker_for(call.rank(), cards) == call.rank();
  Mappings mappings{call, job};
  const bool attached = !is_worker || mappings.attach(cards);
  if (co_await first_failure(call, attached)) {
    co_return false;
  }

  profile::Passage passage{profile::Path::mapped};
  passage.arrived(job.output.bytes);
  if (is_worker) {
    co_await call.attempt(mappings.work(cards, tasks));
  }
  if (const std::optional<Rank> failed = co_await first_failure(call, !call.failed())) {
    call.record({MPI_ERR_OTHER, base::format("the collective failed on rank {}", *failed)});
  }
  context_of(job)->residency().note_return();
  co_return true;
}

}  // namespace weft::coll
