#include "mpi/stream/script.hpp"

#include <new>
#include <utility>

#include "base/async/scheduler.hpp"
#include "gpu/context.hpp"
#include "gpu/pending_stream_wait.hpp"
#include "mpi/init/process.hpp"

namespace weft::stream {

Script::Script(std::shared_ptr<Staging> staging, pml::Progress& progress,
               std::shared_ptr<Failures> failures)
    : staging_{std::move(staging)},
      progress_{progress},
      failures_{std::move(failures)},
      word_{staging_->pinned_block(sizeof(std::uint32_t))} {
  new (word_.get()) std::uint32_t{0};
}

std::shared_ptr<Script> Script::for_graph(
    std::shared_ptr<const std::atomic<bool>> graph_has_ended) {
  auto script = std::make_shared<Script>(staging_, progress_, failures_);
  script->graph_has_ended_ = std::move(graph_has_ended);
  staging_->context().scheduler().detach(replay(script, shared_from_this()));
  return script;
}

gpu::Block Script::take_block(std::size_t bytes) {
  const auto spare = spare_blocks_.find(gpu::BlockCache::capacity_for(bytes));
  if (spare == spare_blocks_.end()) {
    return staging_->pinned_block(bytes);
  }
  return std::move(spare_blocks_.extract(spare).mapped());
}

void Script::give_back(gpu::Block block) {
  const std::size_t capacity = block.get_deleter().capacity;
  spare_blocks_.emplace(capacity, std::move(block));
}

void Script::add_start(SharedOperation operation) {
  ++unawaited_;
  add(Action::start, {std::move(operation)});
}

std::uint32_t Script::add_wait(std::vector<SharedOperation> operations) {
  unawaited_ -= operations.size();
  last_release_ = 2 * cues_ + 1;
  add(Action::wait, std::move(operations));
  return last_release_;
}

std::uint32_t* Script::word() const {
  return reinterpret_cast<std::uint32_t*>(word_.get());
}

void Script::add_farewell(std::vector<SharedOperation> operations) {
  for (const SharedOperation& operation : operations) {
    operation->give_back_blocks();
  }
  // A graph keeps everything, and its next launch may overwrite its last cue unseen.
  if (!is_for_graph()) {
    add(Action::farewell, std::move(operations));
  }
}

void Script::keep(const std::shared_ptr<Links>& links) {
  if (is_for_graph()) {
    links_.insert(links);
  }
}

bool Script::has_passed(const Signal& cue) const {
  return static_cast<std::int32_t>(shared_word().load(std::memory_order_acquire) - cue.value) >= 0;
}

void Script::add(Action action, std::vector<SharedOperation> operations) {
  steps_.push_back({action, last_cue(), std::move(operations)});
  if (!is_for_graph()) {
    progress_.request_spin();
    if (!std::exchange(is_playing_, true)) {
      staging_->context().scheduler().detach(play(shared_from_this()));
    }
  }
}

// Between launches the word holds zero, the last release, or the cue after that.
bool Script::is_launched() const {
  const std::uint32_t value = shared_word().load(std::memory_order_acquire);
  return value != 0 && (value < last_release_ || unawaited_ != 0);
}

// Whether the stream has got to an operation that has yet to be started.
bool Script::owes_a_start() const {
  return !steps_.empty() && steps_.front().action != Action::wait && has_passed(steps_.front().cue);
}

base::Task<> Script::take(const Step& step) {
  co_await base::until([&] { return has_passed(step.cue); });
  progress_.request_spin();
  if (step.action == Action::start) {
    staging_->context().scheduler().detach(Operation::perform(step.operations.front()));
  } else if (step.action == Action::wait) {
    for (const SharedOperation& operation : step.operations) {
      co_await failures_->await_end(*operation);
      failures_->conclude(*operation);
    }
    shared_word().store(step.cue.value + 1, std::memory_order_release);
  }
}

base::Task<> Script::play(std::shared_ptr<Script> self) {
  const gpu::PendingStreamWait pending_wait;
  const pml::Progress::PollingGuard polling_guard{self->progress_};
  for (; !self->steps_.empty(); self->steps_.pop_front()) {
    co_await self->take(self->steps_.front());
  }
  self->is_playing_ = false;
}

// Nothing tells the host when a graph is launched, so its stream may be parked at any time.
base::Task<> Script::replay(std::shared_ptr<Script> self,
                            std::shared_ptr<const Script> uncaptured) {
  const gpu::PendingStreamWait pending_wait;
  const pml::Progress::PollingGuard polling_guard{self->progress_};
  while (true) {
    co_await base::until([&] { return self->is_launched() || *self->graph_has_ended_; });
    if (!self->is_launched()) {
      co_return;
    }
    if (self->unawaited_ != 0) {
      mpi::Process::instance().abort(
          MPI_ERR_REQUEST,
          "a graph was launched that starts an enqueued request but does not wait for it; call "
          "MPIX_Wait_enqueue before the capture ends");
    }

    // Messages match in the order in which they start, so calls from before the launch go first.
    co_await base::until([&] { return !uncaptured->owes_a_start(); });
    for (const Step& step : self->steps_) {
      co_await self->take(step);
    }
  }
}

}  // namespace weft::stream
