#include "mpi/stream/queue.hpp"

#include "base/error.hpp"

namespace weft::stream {
namespace {

void add_addresses(std::vector<const Crossing*>& list, const std::vector<Crossing>& crossings) {
  for (const Crossing& crossing : crossings) {
    list.push_back(&crossing);
  }
}

}  // namespace

Queue::Queue(UserStream stream, pml::Progress& progress)
    : stream_{stream},
      progress_{progress},
      staging_{std::make_shared<Staging>(stream.context())},
      failures_{std::make_shared<Failures>(staging_)},
      direct_calls_{stream_, progress.lock(), failures_->mismatch()},
      uncaptured_{std::make_shared<Script>(staging_, progress, failures_)} {}

SharedOperation Queue::new_operation(mpi::Communicator& communicator) {
  failures_->throw_if_any();
  return std::make_shared<Operation>(communicator, current_script());
}

void Queue::start(const SharedOperation& operation) {
  const std::shared_ptr<Script> script = operation->script.lock();
  if (operation->direct) {
    script->keep(operation->direct->links);
    direct_calls_.start(operation);
    return;
  }

  // Only a cue orders an operation after a graph's launch, or after a graph launched before it.
  const bool follows_launch = script->is_for_graph() ? !script->has_cues() : !graphs_.empty();
  if (!operation->may_start_early || follows_launch) {
    std::vector<const Crossing*> downloads;
    add_addresses(downloads, operation->downloads);
    Signal cue = script->next_cue();
    cue.publishes_data = true;
    progress_.lock().without([&] { stream_.ferry(downloads, cue); });
    script->add_cue();
  }
  script->add_start(operation);
}

void Queue::wait(const std::vector<SharedOperation>& operations) {
  const std::shared_ptr<Script> script = operations.front()->script.lock();
  std::vector<SharedOperation> direct;
  std::vector<SharedOperation> relayed;
  for (const SharedOperation& operation : operations) {
    (operation->direct ? direct : relayed).push_back(operation);
  }
  script->is_broken = true;
  direct_calls_.flush(*script);
  if (!direct.empty()) {
    direct_calls_.wait(direct);
  }
  if (!relayed.empty()) {
    wait_for_host(*script, relayed);
  }
  script->is_broken = false;
}

void Queue::wait_on_host(const SharedOperation& operation) {
  check_may_wait_for({operation});
  operation->is_awaited_on_host = true;
  wait({operation});
  const Signal cue = uncaptured_->last_cue();
  progress_.wait_until([&] { return uncaptured_->has_passed(cue); });
}

void Queue::allreduce_directly(const std::shared_ptr<Links>& links, const datatype::Buffer& input,
                               const datatype::Buffer& result, const datatype::Reducer& reducer) {
  failures_->throw_if_any();
  const std::shared_ptr<Script> script = current_script();
  script->keep(links);
  direct_calls_.flush(*script);
  direct_calls_.allreduce(*links, input, result, reducer);
}

void Queue::check_may_wait_for(const std::vector<SharedOperation>& operations) {
  const std::shared_ptr<Script> script = current_script();
  for (const SharedOperation& operation : operations) {
    if (operation->script.lock() != script) {
      base::fail(MPI_ERR_REQUEST,
                 "the request of {} must be awaited on the stream where it started, and in the "
                 "same graph capture or else in none",
                 operation->call);
    }
  }
}

std::shared_ptr<Script> Queue::current_script() {
  std::erase_if(graphs_, [](const auto& entry) { return entry.second.expired(); });
  const std::optional<Capture> capture =
      progress_.lock().without([&] { return stream_.capture(); });
  std::shared_ptr<Script> script = capture ? graphs_[capture->id].lock() : uncaptured_;
  if (capture && !script) {
    script = uncaptured_->for_graph(
        progress_.lock().without([&] { return stream_.watch_for_end(*capture); }));
    graphs_[capture->id] = script;
  }
  if (script->is_broken) {
    base::fail(MPI_ERR_OTHER, "a CUDA error in an earlier call has left this stream unusable");
  }
  return script;
}

void Queue::wait_for_host(Script& script, const std::vector<SharedOperation>& operations) {
  std::vector<const Crossing*> uploads;
  for (const SharedOperation& operation : operations) {
    add_addresses(uploads, operation->uploads);
  }

  // The step comes first: once the stream is parked, a CUDA call may block until its release.
  const std::uint32_t release = script.add_wait(operations);
  const Signal cue = script.next_cue();
  progress_.lock().without([&] {
    stream_.wait_for(script.word(), release);
    stream_.ferry(uploads, cue);
  });
  script.add_cue();
  script.add_farewell(operations);
}

}  // namespace weft::stream
