// A window's synchronisation. A call that ends an epoch ends it even if an operation has failed,
// and only then throws, so that no other rank is left waiting.
#include <algorithm>
#include <utility>

#include "mpi/comm/constructors.hpp"
#include "mpi/p2p/point_to_point.hpp"
#include "mpi/rma/window.hpp"

namespace weft::rma {
namespace {

void check_assertions(int assertions) {
  constexpr int known = MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                        MPI_MODE_NOSUCCEED;
  if ((assertions & ~known) != 0) {
    base::fail(MPI_ERR_ASSERT, "{:#x} is no combination of the MPI_MODE_NO assertions", assertions);
  }
}

bool checks(int assertions) {
  return (assertions & MPI_MODE_NOCHECK) == 0;
}

}  // namespace

void Window::fence(int assertions) {
  check_assertions(assertions);
  check_is_between_epochs();
  await_default_stream();
  const base::FirstError failure = flush_busy_paths(FlushKind::target);
  progress_.run(coll::barrier(mpi::blocking_call(*communicator_)));
  epoch_ = (assertions & MPI_MODE_NOSUCCEED) != 0 ? Epoch::none : Epoch::fence;
  failure.throw_if_any();
}

void Window::post(const mpi::Group& origins, int assertions) {
  check_assertions(assertions);
  check_epoch(!is_posted_, "MPI_Win_wait for the last MPI_Win_post");
  const std::vector<int> ranks = ranks_of(origins);
  await_default_stream();
  is_posted_ = true;
  completions_due_ += ranks.size();
  if (checks(assertions)) {
    for (const int rank : ranks) {
      posts_.start(communicator_->context().send({}, rank, post_tag));
    }
  }
}

void Window::start(const mpi::Group& targets, int assertions) {
  check_assertions(assertions);
  std::vector<int> ranks = ranks_of(targets);
  begin_epoch(Epoch::start);
  accessible_ranks_ = std::move(ranks);
  for (const int rank : accessible_ranks_) {
    if (checks(assertions)) {
      progress_.run(communicator_->context().receive({}, rank, post_tag));
    }
    // A target that has posted again has seen the end of the last epoch.
    if (paths_[rank]) {
      paths_[rank]->messages().take_as_confirmed();
    }
    target_access_[rank] = TargetAccess::started;
  }
}

void Window::complete() {
  check_epoch(epoch_ == Epoch::start, "MPI_Win_start");
  start_rdma_flushes();
  for (const int rank : accessible_ranks_) {
    report_completion(rank);
    target_access_[rank] = TargetAccess::none;
  }
  accessible_ranks_.clear();

  // Only the target can refuse an access to a dynamic window, so its confirmation is needed.
  const bool is_dynamic = window_info_.flavor == MPI_WIN_FLAVOR_DYNAMIC;
  const base::FirstError failure =
      flush_busy_paths(is_dynamic ? FlushKind::target : FlushKind::origin);
  epoch_ = Epoch::none;
  failure.throw_if_any();
}

// The completion must not overtake accesses that have gone by message.
void Window::report_completion(int rank) {
  if (paths_[rank]) {
    paths_[rank]->finish_direct_work();
  }
  Control* control = window_info_.targets[rank].control;
  if (control != nullptr && (!paths_[rank] || paths_[rank]->messages().is_idle())) {
    control->completions.fetch_add(1, std::memory_order_release);
  } else {
    paths_to(rank).messages().complete();
  }
}

void Window::wait() {
  check_epoch(is_posted_, "MPI_Win_post");
  progress_.wait_until([this] { return exposure_has_ended(); });
  is_posted_ = false;
}

bool Window::test() {
  check_epoch(is_posted_, "MPI_Win_post");
  if (!exposure_has_ended()) {
    progress_.poll();
  }
  is_posted_ = !exposure_has_ended();
  return !is_posted_;
}

bool Window::exposure_has_ended() const {
  return own_control().completions.load(std::memory_order_acquire) >= completions_due_;
}

void Window::lock(int lock_type, int rank, int assertions) {
  check_assertions(assertions);
  if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE) {
    base::fail(MPI_ERR_LOCKTYPE, "{} is neither MPI_LOCK_SHARED nor MPI_LOCK_EXCLUSIVE", lock_type);
  }
  if (rank == MPI_PROC_NULL) {
    return;
  }
  check_rank(rank);
  if (epoch_ != Epoch::locks) {
    begin_epoch(Epoch::locks);
  } else if (target_access_[rank] != TargetAccess::none) {
    base::fail(MPI_ERR_RMA_SYNC, "this rank has already locked rank {}", rank);
  }
  ++locks_held_;
  if (checks(assertions)) {
    take_lock(rank, lock_type == MPI_LOCK_SHARED ? LockKind::shared : LockKind::exclusive);
  } else {
    target_access_[rank] = TargetAccess::unchecked;
  }
}

// A lock on another node is not waited for: the TargetHandler holds back the commands behind it.
void Window::take_lock(int rank, LockKind kind) {
  target_access_[rank] = TargetAccess::locked;
  if (Control* control = window_info_.targets[rank].control) {
    EpochLock::LockRequest lock_request{control->epoch_lock, kind};
    if (!lock_request.try_take()) {
      progress_.run(lock_request.take());
    }
    grants_[rank] = lock_request.grant();
  } else {
    paths_to(rank).messages().lock(kind);
  }
}

void Window::unlock(int rank) {
  if (rank == MPI_PROC_NULL) {
    return;
  }
  check_rank(rank);
  check_epoch(epoch_ == Epoch::locks && target_access_[rank] != TargetAccess::none,
              "MPI_Win_lock on that rank");
  start_unlocking(rank);
  base::FirstError failure;
  if (paths_[rank]) {
    failure = wait_for_paths(*paths_[rank]);
  }
  target_access_[rank] = TargetAccess::none;
  if (--locks_held_ == 0) {
    epoch_ = Epoch::none;
  }
  end_flush(FlushKind::target);
  failure.throw_if_any();
}

// Afterwards, waiting for the rank's paths is all that is left to do.
void Window::start_unlocking(int rank) {
  Control* control = window_info_.targets[rank].control;
  const bool is_held = target_access_[rank] != TargetAccess::unchecked;
  if (is_held && control == nullptr) {
    paths_[rank]->finish_direct_work();
    paths_to(rank).messages().unlock();
    return;
  }
  if (paths_[rank]) {
    paths_[rank]->start_flush();
    paths_[rank]->wait();
  }
  if (is_held) {
    control->epoch_lock.release(grants_[rank]);
  }
}

void Window::lock_all(int assertions) {
  check_assertions(assertions);
  begin_epoch(Epoch::lock_all);
  locks_all_lazily_ = checks(assertions);
  if (checks(assertions)) {
    accessible_ranks_ = local_ranks_;
    for (const int rank : local_ranks_) {
      take_lock(rank, LockKind::shared);
    }
  }
}

void Window::unlock_all() {
  check_epoch(epoch_ == Epoch::lock_all, "MPI_Win_lock_all");
  locks_all_lazily_ = false;
  start_rdma_flushes();
  for (const int rank : accessible_ranks_) {
    start_unlocking(rank);
    target_access_[rank] = TargetAccess::none;
  }
  accessible_ranks_.clear();
  const base::FirstError failure = flush_busy_paths(FlushKind::target);
  epoch_ = Epoch::none;
  end_flush(FlushKind::target);
  failure.throw_if_any();
}

base::FirstError Window::release_locks() {
  base::FirstError failure;
  if (epoch_ == Epoch::lock_all) {
    failure.attempt_now([this] { unlock_all(); });
  }
  for (int rank = 0; is_rank(rank) && epoch_ == Epoch::locks; ++rank) {
    if (target_access_[rank] != TargetAccess::none) {
      failure.attempt_now([&] { unlock(rank); });
    }
  }
  return failure;
}

void Window::flush_paths(int rank, FlushKind flush_kind) {
  if (rank == MPI_PROC_NULL) {
    return;
  }
  check_rank(rank);
  check_epoch(is_passive() && may_access(rank), "a lock on that rank");
  if (Paths* paths = paths_[rank].get(); paths != nullptr && paths->linked()) {
    if (flush_kind == FlushKind::target) {
      paths->start_flush();
    }
    wait_for_paths(*paths).throw_if_any();
  }
}

void Window::flush_all(FlushKind flush_kind) {
  check_epoch(is_passive(), "a lock");
  flush_busy_paths(flush_kind).throw_if_any();
  end_flush(flush_kind);
}

// Other threads may change the list while this one waits.
base::FirstError Window::flush_busy_paths(FlushKind flush_kind) {
  if (busy_.empty()) {
    return {};
  }
  std::vector<Paths*> busy;
  for (Paths* paths = busy_.first(); paths != nullptr; paths = busy_.after(*paths)) {
    busy.push_back(paths);
    if (flush_kind == FlushKind::target) {
      paths->start_flush();
    }
  }
  base::FirstError failure;
  for (Paths* paths : busy) {
    failure.record(wait_for_paths(*paths));
  }
  return failure;
}

// So that the targets can then be waited for one by one at the cost of a single round trip.
void Window::start_rdma_flushes() {
  for (Paths* paths = busy_.first(); paths != nullptr; paths = busy_.after(*paths)) {
    paths->start_rdma_flush();
  }
}

base::FirstError Window::wait_for_paths(Paths& paths) {
  paths.wait();
  base::FirstError failure = paths.take_failure();
  if (paths.is_quiet()) {
    paths.unlink();
  }
  return failure;
}

void Window::sync() {
  await_default_stream();
  order_memory();
  if (target_handler_) {
    progress_.poll();
  } else {
    poll_now_and_then();
  }
}

// A fence that no access follows opens no epoch, so another kind may begin after it.
void Window::begin_epoch(Epoch epoch) {
  check_epoch(epoch_ <= Epoch::fence, "the end of the access epoch that is open");
  epoch_ = epoch;
}

void Window::check_is_between_epochs() const {
  check_epoch(epoch_ <= Epoch::fence && !is_posted_, "the end of every lock, start and post");
}

void Window::check_may_close() const {
  check_epoch(epoch_ != Epoch::start && !is_posted_, "the end of every start and post");
}

void Window::check_epoch(bool holds, const char* wanted) {
  if (!holds) [[unlikely]] {
    base::fail(MPI_ERR_RMA_SYNC, "this call must come after {}", wanted);
  }
}

void Window::check_rank(int rank) const {
  if (!is_rank(rank)) [[unlikely]] {
    base::fail(MPI_ERR_RANK, "the target is {}, but the window has ranks 0 to {}", rank, size_ - 1);
  }
}

std::vector<int> Window::ranks_of(const mpi::Group& group) const {
  std::vector<int> ranks = group.ranks_in(communicator_->group());
  if (const auto non_member = std::ranges::find(ranks, MPI_UNDEFINED); non_member != ranks.end()) {
    base::fail(MPI_ERR_GROUP, "rank {} of the group is not in the window",
               non_member - ranks.begin());
  }
  return ranks;
}

void Window::await_default_stream() const {
  mpi::wait_for_default_stream_if_asked(communicator_->engine(), memory());
}

}  // namespace weft::rma
