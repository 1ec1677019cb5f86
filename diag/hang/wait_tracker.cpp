#include "diag/hang/wait_tracker.hpp"

#include <chrono>
#include <limits>

#include "base/async/external_wait.hpp"
#include "base/blocking_cuda_call.hpp"
#include "base/text.hpp"

namespace weft::hang {
namespace {

constexpr std::size_t most_operations_shown = 6;

WaitFlags external_wait_flags() {
  using base::ExternalWait;
  return (ExternalWait::is_held(ExternalWait::file_work) ? file_work : WaitFlags{}) |
         (ExternalWait::is_held(ExternalWait::other_job) ? other_job : WaitFlags{}) |
         (ExternalWait::is_held(ExternalWait::generalized_request) ? generalized_request
                                                                   : WaitFlags{});
}

}  // namespace

void WaitTracker::publish_heartbeat(bool is_new_idle_epoch, bool is_blocked) noexcept {
  if (is_new_idle_epoch) {
    idle_epochs_ = idle_epochs_ % std::numeric_limits<std::uint32_t>::max() + 1;
  }
  if (Heartbeat* heartbeat = heartbeat_) {
    heartbeat->idle_epoch = {idle_epochs_, wait_flags(is_blocked)};
    ++heartbeat->count;
  }
}

void WaitTracker::answer_snapshot_request(bool is_blocked, bool has_been_idle_long) noexcept {
  const WaitFlags present = wait_flags(is_blocked);
  // A wait that has only just been asked is about to add itself.
  const bool can_describe =
      is_blocked ? !waits_.empty() : has_been_idle_long || (present & finalizing) != 0;
  try {
    if (can_describe) {
      take_snapshot(present);
    }
  } catch (const std::exception&) {
    // The wait must go on. The next round tries again, until the watchdog gives up.
  }
}

WaitFlags WaitTracker::wait_flags(bool is_blocked) const {
  WaitFlags wait_flags = lasting_wait_flags_ | external_wait_flags();
  if (scheduler_.awaits_outside_work()) {
    wait_flags |= outside_work;
  }
  // The last user of the engine has no other threads in it, and waits in PMIx's loop.
  if ((wait_flags & finalizing) != 0) {
    return wait_flags & ~threads;
  }
  return is_blocked ? wait_flags : wait_flags | polling;
}

std::unique_ptr<RankSnapshot> WaitTracker::request_snapshot(base::Nanoseconds timeout) {
  auto snapshot = std::make_unique<RankSnapshot>();
  RankState& rank_state = snapshot->rank_state;
  std::unique_lock lock{mutex_};
  wanted_ = snapshot.get();
  snapshot_taken_.wait_for(lock, std::chrono::nanoseconds{timeout},
                           [&] { return rank_state.is_stuck; });
  wanted_ = nullptr;
  if (const char* purpose = base::BlockingCudaCall::purpose();
      !rank_state.is_stuck && purpose != nullptr) {
    rank_state.doing = {base::format(
        "{}: waiting for the program's running kernels, as CUDA must to {}", call(), purpose)};
  } else if (!rank_state.is_stuck) {
    rank_state.doing = {base::format("not waiting in MPI; its latest call is {}", call())};
  }
  collective_counters_.copy_into(rank_state);
  return snapshot;
}

void WaitTracker::take_snapshot(WaitFlags wait_flags) {
  const std::scoped_lock lock{mutex_};
  RankSnapshot* snapshot = wanted_;
  if (snapshot == nullptr) {
    return;
  }
  RankState& rank_state = snapshot->rank_state;
  rank_state.collectives = {};
  std::string doing;
  for (const Wait* wait = waits_.first(); wait != nullptr; wait = waits_.after(*wait)) {
    doing += (doing.empty() ? "" : "; also ") + describe(*wait, rank_state);
  }
  if (doing.empty()) {
    doing =
        (wait_flags & finalizing) != 0 ? call() : base::format("calling {} over and over", call());
  }
  rank_state.doing = {doing};
  rank_state.wait_flags = wait_flags;
  rank_state.is_stuck = true;
  snapshot->stack = Stack::of_this_thread();
  wanted_ = nullptr;
  snapshot_taken_.notify_one();
}

std::string WaitTracker::describe(const Wait& wait, RankState& rank_state) const {
  std::string text = wait.call;
  const std::vector<WaitDescription> operations = wait.describe();
  for (std::size_t index = 0; index < operations.size(); ++index) {
    if (index == most_operations_shown) {
      return base::format("{}; and {} more", text, operations.size() - index);
    }
    auto [what, collective] = operations[index];
    if (collective.number != 0) {
      const std::string title = collective_counters_.title_of(collective);
      rank_state.collectives.add({collective.communicator, collective.number, collective.blocking,
                                  std::string_view{collective.call}, std::string_view{title}});
      what = collective.blocking ? title : base::format("{}, {}", collective.call, title);
    }
    if (!what.empty()) {
      text += (index == 0 ? ": " : "; ") + what;
    }
  }
  return text;
}

}  // namespace weft::hang
