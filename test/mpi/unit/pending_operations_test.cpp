// What a flush waits for, and where the failure of an operation goes.
#include "mpi/rma/pending_operations.hpp"

#include <mpi.h>

#include "support/catch.hpp"

namespace weft::rma {
namespace {

base::Task<> operation_ending_with(base::Completion& end) {
  co_await end;
}

base::Task<> start_later_and_end_earlier(PendingOperations& pending, base::Completion& earlier,
                                         base::Completion& later) {
  co_await base::yield();
  pending.start(operation_ending_with(later));
  earlier.finish();
}

struct PendingFixture {
  void end(base::Completion& operation) {
    operation.finish();
    scheduler.run(base::Thread::user);
  }

  void fail(base::Completion& operation, int code) {
    operation.set_error(base::Error{code, "injected"});
    end(operation);
  }

  base::Completion first;
  base::Completion second;
  base::Scheduler scheduler;
  PendingOperations pending{scheduler};
};

TEST_CASE_METHOD(PendingFixture, "operations are pending until all have ended, in any order") {
  CHECK(pending.empty());
  pending.start(operation_ending_with(first));
  pending.start(operation_ending_with(second));
  end(second);
  CHECK(!pending.empty());
  end(first);
  CHECK(pending.empty());
  CHECK(!pending.has_failure());
}

TEST_CASE_METHOD(PendingFixture, "the first failure of the pending operations is reported once") {
  pending.start(operation_ending_with(first));
  pending.start(operation_ending_with(second));
  fail(second, MPI_ERR_RMA_RANGE);
  fail(first, MPI_ERR_OTHER);
  CHECK(pending.empty());
  REQUIRE(pending.has_failure());
  CHECK(pending.take_failure().error()->code() == MPI_ERR_RMA_RANGE);
  CHECK(!pending.has_failure());
}

TEST_CASE_METHOD(PendingFixture, "the failure of an operation with a request goes only there") {
  base::Completion request;
  pending.start(operation_ending_with(first), &request);
  CHECK(!request.done());
  fail(first, MPI_ERR_RMA_RANGE);
  CHECK(request.done());
  REQUIRE(request.error() != nullptr);
  CHECK(request.error()->code() == MPI_ERR_RMA_RANGE);
  CHECK(pending.empty());
  CHECK(!pending.has_failure());
}

TEST_CASE_METHOD(PendingFixture, "a wait for pending operations ignores those that start later") {
  pml::Progress progress{scheduler, false};
  pending.start(operation_ending_with(first));
  scheduler.detach(start_later_and_end_earlier(pending, first, second));
  pending.wait(progress);
  CHECK(first.done());
  CHECK(!pending.empty());
  end(second);
  CHECK(pending.empty());
}

}  // namespace
}  // namespace weft::rma
