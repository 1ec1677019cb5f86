#include "mpi/io/file_operation.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/async/task_group.hpp"
#include "base/error.hpp"
#include "coll/agree.hpp"
#include "coll/values.hpp"
#include "datatype/op/reducer.hpp"
#include "datatype/shape.hpp"

namespace weft::io {
namespace {

// What each rank tells the others before a batch.
struct BatchInfo {
  Range access_range;
  bool more_batches;
  bool has_succeeded;  // It has moved this batch and all earlier ones independently.
};

class FileRequest final : public mpi::Request {
 public:
  FileRequest(File& file, WorkQueue& work_queue, const AccessArgs& args)
      : Request{&outcome_, &file.communicator()},
        work_queue_{work_queue},
        operation_{file, args, coll::Form::nonblocking} {
    const hang::WaitTracker& wait_tracker = file.io_module().engine().progress().wait_tracker();
    origin_ = wait_tracker.collective();
    origin_.call = wait_tracker.call();
  }

  hang::WaitDescription wait_description() const override { return {origin_.call, origin_}; }

 private:
  void begin() override {
    communicator()->engine().scheduler().start(operation_.run(work_queue_, outcome_.status),
                                               outcome_);
  }

  WorkQueue& work_queue_;
  FileOperation operation_;
  hang::Collective origin_;
  pml::Request outcome_;
};

}  // namespace

FileOperation::FileOperation(File& file, const AccessArgs& args, coll::Form form)
    : file_{file}, kind_{args.kind}, hints_{file.hints_} {
  if (kind_.coordination == Coordination::independent) {
    prepare(args);
    return;
  }
  call_.emplace(file.communicator().enter_collective(form == coll::Form::blocking), form);
  failure_.attempt_now([&] { prepare(args); });
}

void FileOperation::prepare(const AccessArgs& args) {
  file_.check_has_view();
  file_.mode_.check_allows(kind_.direction);
  Access access{kind_.direction, args.data(), file_.view_};
  if (kind_.pointer != Pointer::shared) {
    file_.mode_.check_allows_seeking();
    access.set_position(kind_.pointer == Pointer::none ? file_.view_->position_of(args.offset)
                                                       : file_.position_);
  }
  if (kind_.pointer == Pointer::individual) {
    file_.position_ += access.stored_bytes();
  }
  access_ = std::move(access);
}

base::Task<> FileOperation::run(WorkQueue& work_queue, pml::Status& status) {
  work_queue_ = &work_queue;
  ++file_.operations_;
  base::Task<> work = call_ ? run_collectively() : run_independently();
  base::FirstError outcome;
  co_await outcome.attempt(work);
  status.bytes = outcome.error() == nullptr ? access_.bytes_done() : 0;
  access_ = {};
  --file_.operations_;
  outcome.throw_if_any();
}

base::Task<> FileOperation::run_independently() {
  if (kind_.pointer == Pointer::shared && access_.stored_bytes() != 0) {
    const Offset position = co_await file_.shared_pointer_->advance(access_.stored_bytes());
    access_.set_position(position);
  }
  co_await move_alone();
}

base::Task<> FileOperation::run_collectively() {
  if (kind_.pointer == Pointer::shared) {
    co_await position_in_rank_order();
  }
  // An access that aggregators cut into stripes would not be atomic.
  const bool allows_two_phase = hints_.collective_buffering && !file_.atomic_ && call_->size() > 1;
  base::Task<> moving = allows_two_phase ? move_collectively() : move_alone();
  co_await failure_.attempt(moving);
  if (!all_have_succeeded_) {
    co_await coll::agree(*call_, failure_);
  }
}

// The last rank has the total only when all have come, so no earlier use of the pointer is missed.
base::Task<> FileOperation::position_in_rank_order() {
  const coll::Rank last = call_->size() - 1;
  const Offset own = access_.stored_bytes();
  Offset up_to_here = 0;
  const coll::OrInPlace<Buffer> send = coll::buffer_of(own);
  const Buffer receive = coll::buffer_of(up_to_here);
  const datatype::Reducer sum{*datatype::Operator::predefined(MPI_SUM),
                              *datatype::Type::predefined(MPI_INT64_T)};
  co_await coll::scan(*call_, send, receive, sum);

  Offset start = -1;  // Stays so if the pointer cannot be reached, and then nothing is moved.
  if (call_->rank() == last) {
    const auto advance = [&]() -> base::Task<> {
      start = co_await file_.shared_pointer_->advance(up_to_here);
    };
    base::Task<> advancing = advance();
    co_await failure_.attempt(advancing);
  }
  start = co_await coll::bcast_value(*call_, start, last);
  if (start >= 0) {
    failure_.attempt_now(
        [&] { access_.set_position(datatype::checked_sum(start, up_to_here - own)); });
  }
}

base::Task<> FileOperation::move_alone() {
  return file_.storage_->guarded(*work_queue_, kind_.direction, access_.range(), move_batches());
}

base::Task<> FileOperation::move_batches() {
  while (!access_.finished()) {
    co_await access_.open_batch(file_.io_module_);
    const std::size_t moved = co_await file_.storage_->move(*work_queue_, access_.batch());
    co_await access_.close_batch(moved);
  }
}

base::Task<> FileOperation::move_batch(std::size_t& moved) {
  moved = co_await file_.storage_->move(*work_queue_, access_.batch());
}

base::Task<> FileOperation::move_batch_alone() {
  std::size_t moved = 0;
  base::Task<> moving = file_.storage_->guarded(*work_queue_, kind_.direction,
                                                access_.batch().extents.range(), move_batch(moved));
  co_await moving;
  co_await access_.close_batch(moved);
}

// A rank that has finished or failed goes on as an aggregator until no rank has another batch.
//
// A rank that needs no two-phase I/O writes before the allgather. If all do, the allgather also
// shows that none has failed. A read comes after the allgather, since programs count on seeing what
// others wrote before the call.
base::Task<> FileOperation::move_collectively() {
  const bool calls_are_cheap =
      file_.file_system_kind_ == PosixFile::FileSystemKind::local_disk && !hints_.were_given;
  for (bool more = true; more;) {
    if (failure_.error() == nullptr && !access_.finished()) {
      base::Task<> opening = access_.open_batch(file_.io_module_);
      co_await failure_.attempt(opening);
    }
    if (failure_.error() != nullptr) {
      access_.end();
    }
    BatchInfo own{
        .access_range = access_range_for(access_.batch().extents, call_->team(), calls_are_cheap),
        .more_batches = !access_.is_last_batch()};
    const bool writes_first = own.access_range.empty() && kind_.direction == Direction::write;
    if (writes_first) {
      base::Task<> writing = move_batch_alone();
      co_await failure_.attempt(writing);
      own.has_succeeded = failure_.error() == nullptr;
    }

    const std::vector<BatchInfo> batch_infos = co_await coll::allgather_values(*call_, own);
    more = std::ranges::any_of(batch_infos, &BatchInfo::more_batches);
    if (std::ranges::all_of(batch_infos, &BatchInfo::has_succeeded)) {
      all_have_succeeded_ = !more;
      continue;
    }
    std::vector<Range> access_ranges(batch_infos.size());
    std::ranges::transform(batch_infos, access_ranges.begin(), &BatchInfo::access_range);
    const FileDomains domains{std::move(access_ranges), hints_, call_->team()};
    base::Task<> exchanging = move_batch_two_phase(domains, !writes_first);
    co_await failure_.attempt(exchanging);
  }
}

base::Task<> FileOperation::move_batch_two_phase(const FileDomains& domains, bool has_batch) {
  const bool takes_part =
      domains.needs_two_phase() && !domains.access_range_of(call_->rank()).empty();
  const FileTransfer own = takes_part ? access_.batch() : FileTransfer{};
  TwoPhase two_phase{*call_,          domains,          kind_.direction, own,
                     *file_.storage_, file_.io_module_, *work_queue_};
  base::TaskGroup sides{file_.io_module_.engine().scheduler()};
  if (domains.needs_two_phase()) {
    sides.start(run_client(two_phase));
    sides.start(run_aggregator(two_phase));
  }
  if (has_batch && !takes_part) {
    sides.start(move_batch_alone());
  }
  co_await sides.finish();
  if (takes_part) {
    co_await access_.close_batch(two_phase.moved);
  }
}

void perform(File& file, const AccessArgs& args, MPI_Status* status) {
  runtime::Engine& engine = file.communicator().engine();
  mpi::write_status(status, {});
  FileOperation operation{file, args, coll::Form::blocking};
  WorkQueue work_queue;
  pml::Request outcome;
  engine.scheduler().start(operation.run(work_queue, outcome.status), outcome);
  work_queue.run_until(engine.progress(), outcome);
  mpi::write_status(status, outcome.status);
  outcome.throw_if_failed();
}

std::unique_ptr<mpi::Request> make_request(File& file, const AccessArgs& args) {
  return std::make_unique<FileRequest>(file, file.io_module().background(), args);
}

void SplitCollective::begin(File& file, const AccessArgs& args) {
  if (file.split_collective) {
    base::fail(MPI_ERR_IO, "the file's last split collective has not been ended");
  }
  auto split = std::make_unique<SplitCollective>();
  split->kind_ = args.kind;
  split->request_ = make_request(file, args);
  split->request_->start();
  file.split_collective = std::move(split);
}

void SplitCollective::end(File& file, AccessKind kind, MPI_Status* status) {
  if (!file.split_collective || file.split_collective->kind_ != kind) {
    base::fail(MPI_ERR_IO, "{} has begun on the file",
               file.split_collective ? "another split collective" : "no split collective");
  }
  const std::unique_ptr<SplitCollective> split = std::move(file.split_collective);
  mpi::Request& request = *split->request_;
  file.io_module().engine().progress().wait_until(
      [&] { return request.done(); }, [&] { return std::vector{request.wait_description()}; });
  request.report(status);
  split->throw_if_failed();
}

void SplitCollective::throw_if_failed() const {
  if (const base::Error* error = request_->error()) {
    throw base::Error{*error};
  }
}

void SplitCollective::throw_unended() const {
  throw_if_failed();
  base::fail(MPI_ERR_IO, "a split collective has not been ended; its data has been moved");
}

}  // namespace weft::io
