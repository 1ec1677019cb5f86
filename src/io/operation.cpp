#include "io/operation.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/task_group.hpp"
#include "coll/values.hpp"
#include "datatype/reducer.hpp"
#include "datatype/shape.hpp"
#include "io/agreement.hpp"

namespace weft::io {
namespace {

// What each rank tells the others before a batch.
struct Intention {
  Range claim;
  bool more_batches;
  bool has_succeeded;  // It has moved the batch by itself, and all before it.
};

class FileRequest final : public runtime::Request {
 public:
  FileRequest(File& file, Chores& chores, const Order& order)
      : Request{&outcome_, &file.communicator()},
        chores_{chores},
        operation_{file, order, coll::Form::nonblocking} {
    const hang::Lookout& lookout = file.services().engine().progress().lookout();
    origin_ = lookout.collective();
    origin_.call = lookout.call();
  }

  hang::Awaited awaited() const override { return {origin_.call, origin_}; }

 private:
  void begin() override {
    communicator()->engine().scheduler().start(operation_.run(chores_, outcome_.status), outcome_);
  }

  Chores& chores_;
  Operation operation_;
  hang::Collective origin_;
  pml::Request outcome_;
};

}  // namespace

Operation::Operation(File& file, const Order& order, coll::Form form)
    : file_{file}, verb_{order.verb}, hints_{file.hints_} {
  if (verb_.scope == Scope::independent) {
    prepare(order);
    return;
  }
  call_.emplace(file.communicator().enter_collective(form == coll::Form::blocking), form);
  failure_.attempt_now([&] { prepare(order); });
}

void Operation::prepare(const Order& order) {
  file_.check_has_view();
  file_.mode_.check_allows(verb_.direction);
  Access access{verb_.direction, order.data(), file_.view_};
  if (verb_.pointer != Pointer::shared) {
    file_.mode_.check_allows_seeking();
    access.place_at(verb_.pointer == Pointer::none ? file_.view_->position_of(order.offset)
                                                   : file_.position_);
  }
  if (verb_.pointer == Pointer::individual) {
    file_.position_ += access.stored_bytes();
  }
  access_ = std::move(access);
}

base::Task<> Operation::run(Chores& chores, pml::Status& status) {
  chores_ = &chores;
  ++file_.operations_;
  base::Task<> work = call_ ? run_collectively() : run_independently();
  base::Failure outcome;
  co_await outcome.attempt(work);
  status.bytes = outcome.error() == nullptr ? access_.bytes_done() : 0;
  access_ = {};
  --file_.operations_;
  outcome.throw_if_any();
}

base::Task<> Operation::run_independently() {
  if (verb_.pointer == Pointer::shared && access_.stored_bytes() != 0) {
    const Offset position = co_await file_.shared_pointer_->advance(access_.stored_bytes());
    access_.place_at(position);
  }
  co_await move_alone();
}

base::Task<> Operation::run_collectively() {
  if (verb_.pointer == Pointer::shared) {
    co_await place_in_rank_order();
  }
  // An access that aggregators cut into windows would not be atomic.
  const bool may_merge = hints_.merging && !file_.atomic_ && call_->size() > 1;
  base::Task<> moving = may_merge ? move_together() : move_alone();
  co_await failure_.attempt(moving);
  if (!all_have_succeeded_) {
    co_await agree(*call_, failure_);
  }
}

// The last rank has the total only when all have come, so no earlier use of the pointer is missed.
base::Task<> Operation::place_in_rank_order() {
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
    failure_.attempt_now([&] { access_.place_at(datatype::checked_sum(start, up_to_here - own)); });
  }
}

base::Task<> Operation::move_alone() {
  return file_.storage_->guarded(*chores_, verb_.direction, access_.range(), move_batches());
}

base::Task<> Operation::move_batches() {
  while (!access_.finished()) {
    co_await access_.open_batch(file_.services_);
    const std::size_t moved = co_await file_.storage_->move(*chores_, access_.batch());
    co_await access_.close_batch(moved);
  }
}

base::Task<> Operation::move_batch(std::size_t& moved) {
  moved = co_await file_.storage_->move(*chores_, access_.batch());
}

base::Task<> Operation::move_batch_alone() {
  std::size_t moved = 0;
  base::Task<> moving = file_.storage_->guarded(*chores_, verb_.direction,
                                                access_.batch().place.range(), move_batch(moved));
  co_await moving;
  co_await access_.close_batch(moved);
}

// A rank that has finished or failed goes on as an aggregator until no rank has another batch.
//
// One that has nothing to merge writes before it meets the others. If all do, that one meeting also
// shows that none has failed. A read waits for it, since programs count on seeing what others wrote
// before the call.
base::Task<> Operation::move_together() {
  const bool calls_are_cheap = file_.home_ == PosixFile::Home::local_disk && !hints_.were_given;
  for (bool more = true; more;) {
    if (failure_.error() == nullptr && !access_.finished()) {
      base::Task<> opening = access_.open_batch(file_.services_);
      co_await failure_.attempt(opening);
    }
    if (failure_.error() != nullptr) {
      access_.end();
    }
    Intention own{.claim = claim_for(access_.batch().place, call_->team(), calls_are_cheap),
                  .more_batches = !access_.is_last_batch()};
    const bool writes_first = own.claim.empty() && verb_.direction == Direction::write;
    if (writes_first) {
      base::Task<> writing = move_batch_alone();
      co_await failure_.attempt(writing);
      own.has_succeeded = failure_.error() == nullptr;
    }

    const std::vector<Intention> intentions = co_await coll::allgather_values(*call_, own);
    more = std::ranges::any_of(intentions, &Intention::more_batches);
    if (std::ranges::all_of(intentions, &Intention::has_succeeded)) {
      all_have_succeeded_ = !more;
      continue;
    }
    std::vector<Range> claims(intentions.size());
    std::ranges::transform(intentions, claims.begin(), &Intention::claim);
    const Plan plan{std::move(claims), hints_, call_->team()};
    base::Task<> merging = merge_batch(plan, !writes_first);
    co_await failure_.attempt(merging);
  }
}

base::Task<> Operation::merge_batch(const Plan& plan, bool has_batch) {
  const bool takes_part = plan.merges() && !plan.claim_of(call_->rank()).empty();
  const Transfer own = takes_part ? access_.batch() : Transfer{};
  Merge merge{*call_, plan, verb_.direction, own, *file_.storage_, file_.services_, *chores_};
  base::TaskGroup sides{file_.services_.engine().scheduler()};
  if (plan.merges()) {
    sides.start(contribute(merge));
    sides.start(aggregate(merge));
  }
  if (has_batch && !takes_part) {
    sides.start(move_batch_alone());
  }
  co_await sides.finish();
  if (takes_part) {
    co_await access_.close_batch(merge.moved);
  }
}

void perform(File& file, const Order& order, MPI_Status* status) {
  runtime::Engine& engine = file.communicator().engine();
  runtime::write_status(status, {});
  Operation operation{file, order, coll::Form::blocking};
  Chores chores;
  pml::Request outcome;
  engine.scheduler().start(operation.run(chores, outcome.status), outcome);
  chores.attend(engine.progress(), outcome);
  runtime::write_status(status, outcome.status);
  outcome.throw_if_failed();
}

std::unique_ptr<runtime::Request> make_request(File& file, const Order& order) {
  return std::make_unique<FileRequest>(file, file.services().background(), order);
}

void SplitCollective::begin(File& file, const Order& order) {
  if (file.split_collective) {
    base::fail(MPI_ERR_IO, "the file's last split collective has not been ended");
  }
  auto split = std::make_unique<SplitCollective>();
  split->verb_ = order.verb;
  split->request_ = make_request(file, order);
  split->request_->start();
  file.split_collective = std::move(split);
}

void SplitCollective::end(File& file, Verb verb, MPI_Status* status) {
  if (!file.split_collective || file.split_collective->verb_ != verb) {
    base::fail(MPI_ERR_IO, "{} has begun on the file",
               file.split_collective ? "another split collective" : "no split collective");
  }
  const std::unique_ptr<SplitCollective> split = std::move(file.split_collective);
  runtime::Request& request = *split->request_;
  file.services().engine().progress().wait_until([&] { return request.done(); },
                                                 [&] { return std::vector{request.awaited()}; });
  request.report(status);
  split->throw_if_failed();
}

void SplitCollective::throw_if_failed() const {
  if (const base::Error* error = request_->error()) {
    throw base::Error{*error};
  }
}

void SplitCollective::refuse_unended() const {
  throw_if_failed();
  base::fail(MPI_ERR_IO, "a split collective has not been ended; its data has been moved");
}

}  // namespace weft::io
