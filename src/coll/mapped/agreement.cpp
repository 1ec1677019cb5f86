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

// Up to this many bytes in all the buffers, one kernel is sooner done than one on every rank:
// weft-bench allreduce --buffers device, under MPS.
constexpr std::size_t most_bytes_for_one_worker = 512 * base::kibibyte;

// From worst to best. Small device data is `unfamiliar` until it has been seen often enough.
enum class Readiness : char { unmappable, unfamiliar, mappable };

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
  Readiness readiness;
};

enum class Outcome : char { done, failed, unattached };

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

// Whether staging would do, and the user has not asked for mapping.
bool has_the_choice(const Call& call, const Job& job) {
  return job.bytes <= call.team().stage_limit() &&
         call.team().resources().forced(job.collective) == nullptr;
}

bool are_familiar(btl::RemoteMemory& memory, const Job& job) {
  bool familiar = true;
  for (const Buffer* buffer : {&job.input, &job.output}) {
    familiar &= buffer->device == nullptr || memory.is_familiar(*buffer);
  }
  return familiar;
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
    if (has_the_choice(call, job) && !are_familiar(memory, job)) {
      card.readiness = Readiness::unfamiliar;
    } else if (expose(memory, job.input, *context, card.input) &&
               expose(memory, job.output, *context, card.output)) {
      card.readiness = Readiness::mappable;
    }
  } catch (...) {
    call.record(base::current_error());
  }
  return card;
}

Readiness readiness_of_all(const std::vector<Card>& cards, const Job& job) {
  Readiness worst = Readiness::mappable;
  for (const Card& card : cards) {
    worst = std::min(worst, card.job_bytes == job.bytes ? card.readiness : Readiness::unmappable);
  }
  return worst;
}

// Who does each rank's task.
class Crew {
 public:
  Crew(const std::vector<Card>& cards, Kernels kernels) : cards_{cards} {
    std::size_t bytes = 0;
    for (const Card& card : cards) {
      bytes += card.input.bytes + card.output.bytes;
    }
    has_one_worker_ = kernels == Kernels::shared && bytes <= most_bytes_for_one_worker;
  }

  // Of the ranks that can stand in for this one, the likeliest to have its GPU.
  Rank worker_for(Rank rank) const {
    Rank worker = rank;
    for (Rank other = 0; std::cmp_less(other, cards_.size()); ++other) {
      if (stands_in_for(other, rank) && claim_of(other) > claim_of(worker)) {
        worker = other;
      }
    }
    return worker;
  }

  // Whether one worker could overwrite an input while another is unable to do its part.
  bool may_spoil_inputs() const {
    bool several_workers = false;
    for (Rank rank = 1; std::cmp_less(rank, cards_.size()); ++rank) {
      several_workers = several_workers || !stands_in_for(0, rank);
    }
    return several_workers && std::ranges::any_of(cards_, &Card::in_place);
  }

 private:
  bool stands_in_for(Rank one, Rank other) const {
    return has_one_worker_ || (cards_[one].takes_turns && cards_[other].takes_turns &&
                               cards_[one].gpu == cards_[other].gpu);
  }

  std::pair<base::Nanoseconds, Rank> claim_of(Rank rank) const {
    return {cards_[rank].takes_turns ? cards_[rank].resident_since : 0, rank};
  }

  const std::vector<Card>& cards_;
  bool has_one_worker_;
};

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
  Task<> work(const Crew& crew, Tasks tasks) {
    Workbench bench{job_, std::move(members_), context_of(job_)->stream(gpu::Lane::on_device)};
    for (Rank first = 0, end = 0; first < call_.size(); first = end + 1) {
      end = first;
      while (end < call_.size() && crew.worker_for(end) == call_.rank()) {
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

bool contains(const std::vector<Outcome>& outcomes, Outcome outcome) {
  return std::ranges::find(outcomes, outcome) != outcomes.end();
}

// Returns false if some worker cannot map the buffers.
Task<bool> work_together(Call& call, const Job& job, const std::vector<Card>& cards, Tasks tasks,
                         Kernels kernels) {
  const Crew crew{cards, kernels};
  const bool is_worker = crew.worker_for(call.rank()) == call.rank();
  Mappings mappings{call, job};
  Outcome own = !is_worker || mappings.attach(cards) ? Outcome::done : Outcome::unattached;
  if (crew.may_spoil_inputs()) {
    const std::vector<Outcome> attempts = co_await allgather_values(call.for_agreement(), own);
    if (contains(attempts, Outcome::unattached)) {
      co_return false;
    }
  }

  profile::Passage passage{profile::Path::mapped};
  if (is_worker && own == Outcome::done) {
    co_await call.attempt(mappings.work(crew, tasks));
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
  passage.arrived(job.output.bytes);
  context_of(job)->residency().note_return();
  co_return true;
}

}  // namespace

Task<bool> run_mapped(Call& call, const Job& job, Tasks tasks, bool willing, Kernels kernels) {
  if (job.reducer != nullptr && !job.reducer->has_kernel()) {
    co_return false;
  }
  const Card own = willing ? card_for(call, job) : Card{};
  const std::vector<Card> cards = co_await allgather_values(call.for_agreement(), own);
  const Readiness readiness = readiness_of_all(cards, job);
  bool done = false;
  if (readiness == Readiness::mappable) {
    done = co_await work_together(call, job, cards, tasks, kernels);
  }
  if (call.form() == Form::blocking) {
    call.team().hunch(job.collective).record(done || readiness == Readiness::unfamiliar);
  }
  co_return done;
}

}  // namespace weft::coll
