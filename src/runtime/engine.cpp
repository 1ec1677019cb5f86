#include "runtime/engine.hpp"

#include <algorithm>
#include <utility>

#include "datatype/kernels.hpp"
#include "hang/watch.hpp"
#include "runtime/common_settings.hpp"
#include "runtime/connections.hpp"
#include "runtime/dozing.hpp"
#include "runtime/engine_vote.hpp"
#include "runtime/group_exit.hpp"
#include "runtime/herald.hpp"
#include "runtime/path_review.hpp"
#include "runtime/traffic_meter.hpp"
#include "runtime/transports.hpp"

namespace weft::runtime {
namespace {

boot::Job& in_new_round(boot::Job& job) {
  job.start_round();
  return job;
}

bool needs_ucx_from_start(const base::Settings& settings, const boot::Job& job) {
  return settings.btl == "ucx" || job.ranks_on_node() < job.job_size();
}

}  // namespace

Engine::Engine(base::Settings settings, boot::Job& job, bool threads, Start start)
    : settings_{std::move(settings)},
      job_{in_new_round(job)},
      gpus_{settings_, datatype::kernels(), scheduler_},
      herald_{std::make_unique<Herald>(
          settings_, job_, scheduler_, dispatcher_,
          [this](boot::Peer peer) { return transports_->route_to(peer); })},
      vote_{std::make_unique<EngineVote>(*this, dispatcher_)},
      transports_{std::make_unique<Transports>(
          Transports::Surroundings{settings_, job_, locality_, status_offer_, scheduler_,
                                   dispatcher_, descriptors_, acquaintances_, gpus_.available()},
          needs_ucx_from_start(settings_, job_))},
      path_review_{std::make_unique<PathReview>(settings_, job_, transports_->ucx())},
      messenger_{settings_, scheduler_, job_, dispatcher_,
                 [this](boot::Peer peer) {
                   const btl::Route route = transports_->route_to(peer);
                   path_review_->review_route(peer);
                   return route;
                 }},
      collectives_{settings_},
      progress_{scheduler_, settings_.progress_thread} {
  for (btl::Transport* transport : transports_->polled()) {
    progress_.add(*transport);
  }
  gpus_.on_new_context = [this](const gpu::Context& context) { path_review_->review_gpu(context); };
  // Boards and mapped buffers carry no checksums, so WEFT_CHECK has collectives use messages.
  collectives_.use(settings_.check ? nullptr : transports_->remote_memory());
  collectives_.order_rings_by([this](boot::Peer peer) { return locality_.ring_position(peer); });
  if (settings_.btl != "ucx" && !settings_.check) {
    collectives_.use(&boards_);
    collectives_.find_memory_by([this](boot::Peer peer) { return transports_->memory_of(peer); });
  }
  collectives_.size_check().start(dispatcher_, progress_,
                                  [this](boot::Peer peer) { return transports_->route_to(peer); });
  if (transports_->ucx() != nullptr) {
    progress_.lookout().add(hang::network);
  }
  if (start == Start::with_job || job_.job_size() == 1) {
    progress_.run(meet_ranks(job_.all_ranks(), true));
  } else {
    choose_how_to_wait();
    start_watch();
  }
  if (threads) {
    progress_.lock().enable();
    progress_.lock().unlock();
    progress_.lookout().add(hang::threads);
  }
}

Engine::~Engine() = default;

base::Task<> Engine::meet(std::span<const boot::Peer> peers) {
  boot::Ranks ranks;
  for (const boot::Peer peer : peers) {
    if (job_.is_of_own_job(peer)) {
      ranks.push_back(static_cast<std::uint32_t>(peer));
    }
  }
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  if (ranks.size() > 1) {
    co_await meet_ranks(std::move(ranks), false);
  }
}

// `may_sleep` says that nothing can need progress meanwhile.
base::Task<> Engine::meet_ranks(boot::Ranks ranks, bool may_sleep) {
  // Threads may make several communicators of the same ranks at once.
  while (meetings_under_way_.contains(ranks)) {
    co_await base::until([&] { return !meetings_under_way_.contains(ranks); });
  }
  if (job_.has_met(ranks)) {
    co_return;
  }
  meetings_under_way_.insert(ranks);
  try {
    co_await exchange_cards(ranks, may_sleep);
  } catch (...) {
    meetings_under_way_.erase(ranks);
    throw;
  }
  meetings_under_way_.erase(ranks);
}

base::Task<> Engine::exchange_cards(const boot::Ranks& ranks, bool may_sleep) {
  const bool is_whole_job = std::ssize(ranks) == job_.job_size();
  if (!is_whole_job && !job_.has_met_others()) {
    locality_.forgo_ring_order();
  }
  base::Task<> first = pass(job_.begin_exchange(ranks), may_sleep);
  co_await first;
  require_common_settings(settings_, job_, ranks);

  // Only the cards show that the ranks of one host are in separate containers.
  if (!needs_ucx_from_start(settings_, job_) && !job_.has_met_all() && spans_nodes(job_, ranks)) {
    add_ucx();
    progress_.lookout().add(hang::network);
    base::Task<> second = pass(job_.begin_second_exchange(ranks), may_sleep);
    co_await second;
  }
  job_.end_exchange(ranks);
  acquaintances_.choose_how_to_wait();
  if (!is_whole_job) {
    co_return;
  }
  if (transports_->ucx() != nullptr) {
    transports_->ucx()->watch_network();
  }
  start_watch();
  if (on_meeting_whole_job) {
    co_await on_meeting_whole_job();
  }
}

// A rank skips the fence of a smaller group if another of its threads has met the whole job.
base::Task<> Engine::pass(std::unique_ptr<boot::Fence> fence, bool may_sleep) {
  if (fence && may_sleep) {
    fence->wait();
  } else if (fence) {
    co_await base::until([&] { return job_.has_met_all() || fence->has_ended(); });
  }
}

// A process has one watch at a time, since that takes a signal.
void Engine::start_watch() {
  watch_.reset();
  watch_ = status_offer_.start_watch(settings_, progress_.lookout());
}

void Engine::measure_traffic() {
  if (!dispatcher_.has_tap()) {
    dispatcher_.set_tap(
        traffic_meter([this](boot::Peer peer) { return transports_->path_from(peer); }));
  }
}

bool Engine::is_needed_by_any_rank(bool is_needed_here) {
  return vote_->hold(is_needed_here);
}

void Engine::leave_other_jobs() {
  acquaintances_.leave_all();
  for (const base::Pause pause = dozing(*this); !acquaintances_.empty();) {
    pause();
  }
  ports_.reset();
}

void Engine::finish() {
  progress_.stop_helper();
  messenger_.stop_returning_credit();
  leave_other_jobs();
  progress_.wait_until([this] { return herald_->is_settled(); });
  if (job_.has_met_others() && !job_.has_met_all()) {
    await_groups_met(*this);
  }
  transports_->close(progress_);

  // What is left are operations that the program started and never completed.
  gpus_.courier().catch_up();
  scheduler_.abandon_tasks();
}

Ports& Engine::ports() {
  if (!ports_) {
    ports_ = std::make_unique<Ports>(*this);
  }
  return *ports_;
}

void Engine::add_ucx() {
  if (transports_->ucx() == nullptr) {
    transports_->open_ucx();
    progress_.add(*transports_->ucx());
    path_review_->watch(*transports_->ucx());
  }
}

void Engine::forget_memory_of(boot::Peer peer) {
  transports_->forget_memory_of(peer);
  boards_.forget(peer);
}

void Engine::choose_how_to_wait(std::span<const boot::Peer> guests) {
  progress_.set_cores_are_shared(settings_.yield == "auto" ? job_.oversubscribed(guests)
                                                           : settings_.yield == "always");
}

}  // namespace weft::runtime
