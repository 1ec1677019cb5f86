// The lock of passive epochs, with the order of all requests and the time set by hand.
#include "mpi/rma/epoch_lock.hpp"

#include "support/catch.hpp"

namespace weft::rma {
namespace {

using base::millisecond;
using LockRequest = EpochLock::LockRequest;

struct LockFixture {
  static inline base::Nanoseconds time = base::second;

  LockRequest request(LockKind kind) {
    return {lock, kind, [] { return time; }};
  }

  LockRequest reader() { return request(LockKind::shared); }
  LockRequest writer() { return request(LockKind::exclusive); }
  void release(const LockRequest& holder) { lock.release(holder.grant()); }

  // Whether a new reader is shut out for exactly `timeout`. It then holds the lock.
  static bool is_admitted_after(LockRequest& request, base::Nanoseconds timeout) {
    const bool at_once = request.try_take();
    time += timeout;
    const bool at_timeout = request.try_take();
    time += 1;
    return !at_once && !at_timeout && request.try_take();
  }

  EpochLock lock{};
};

TEST_CASE_METHOD(LockFixture, "readers share the lock, and a writer waits for the last of them") {
  LockRequest first = reader();
  LockRequest second = reader();
  REQUIRE(first.try_take());
  REQUIRE(second.try_take());
  LockRequest exclusive = writer();
  CHECK(!exclusive.try_take());
  release(first);
  CHECK(!exclusive.try_take());
  release(second);
  CHECK(exclusive.try_take());
}

TEST_CASE_METHOD(LockFixture,
                 "writers get the lock one at a time, in the order of their requests") {
  LockRequest first = writer();
  LockRequest second = writer();
  LockRequest third = writer();
  CHECK(!second.try_take());
  REQUIRE(first.try_take());
  CHECK(!second.try_take());
  release(first);
  CHECK(!third.try_take());
  REQUIRE(second.try_take());
  release(second);
  CHECK(third.try_take());
}

TEST_CASE_METHOD(LockFixture, "a reader waits for a writer's whole epoch, and precedes the next") {
  LockRequest holder = writer();
  REQUIRE(holder.try_take());
  LockRequest next_writer = writer();
  LockRequest shared = reader();
  CHECK(!shared.try_take());
  time += 3600 * base::second;
  CHECK(!shared.try_take());
  release(holder);
  CHECK(!next_writer.try_take());
  REQUIRE(shared.try_take());
  release(shared);
  CHECK(next_writer.try_take());
}

TEST_CASE_METHOD(LockFixture, "a waiting writer precedes a later reader if the holder is quick") {
  LockRequest holder = reader();
  REQUIRE(holder.try_take());
  LockRequest exclusive = writer();
  REQUIRE(!exclusive.try_take());
  LockRequest later = reader();
  CHECK(!later.try_take());
  release(holder);
  time += base::second;
  CHECK(!later.try_take());
  REQUIRE(exclusive.try_take());
  release(exclusive);
  CHECK(later.try_take());
}

TEST_CASE_METHOD(LockFixture, "a reader joins another after a timeout while a writer waits") {
  LockRequest holder = reader();
  REQUIRE(holder.try_take());
  LockRequest exclusive = writer();
  REQUIRE(!exclusive.try_take());
  LockRequest later = reader();
  REQUIRE(is_admitted_after(later, millisecond));

  // The lock stays open for as long as the first holder is there.
  CHECK(!exclusive.try_take());
  LockRequest latest = reader();
  CHECK(latest.try_take());
  for (const LockRequest* const shared : {&holder, &later, &latest}) {
    CHECK(!exclusive.try_take());
    release(*shared);
  }
  CHECK(exclusive.try_take());
}

TEST_CASE_METHOD(LockFixture, "readers that take two locks in opposite orders get both") {
  LockFixture other;
  LockRequest holder = reader();
  LockRequest other_holder = other.reader();
  REQUIRE((holder.try_take() && other_holder.try_take()));
  LockRequest exclusive = writer();
  LockRequest other_exclusive = other.writer();
  REQUIRE((!exclusive.try_take() && !other_exclusive.try_take()));

  LockRequest crossing = reader();
  LockRequest other_crossing = other.reader();
  REQUIRE((!crossing.try_take() && !other_crossing.try_take()));
  time += millisecond + 1;
  REQUIRE((crossing.try_take() && other_crossing.try_take()));

  release(holder);
  release(crossing);
  other.release(other_holder);
  other.release(other_crossing);
  CHECK((exclusive.try_take() && other_exclusive.try_take()));
}

TEST_CASE_METHOD(LockFixture, "the timeout grows with slow readers until the writer has the lock") {
  // The step is twice the time for which the lock was open, but at first a second at most.
  const base::Nanoseconds time_open = GENERATE(20 * millisecond, 60 * base::second);
  const base::Nanoseconds step = time_open < base::second ? 2 * time_open : base::second;
  LockRequest slow = reader();
  REQUIRE(slow.try_take());
  LockRequest exclusive = writer();
  REQUIRE(!exclusive.try_take());
  const base::Nanoseconds closed_at = time;
  LockRequest second = reader();
  REQUIRE(is_admitted_after(second, millisecond));
  time = closed_at + time_open;
  release(slow);
  REQUIRE(!exclusive.try_take());

  LockRequest third = reader();
  REQUIRE(is_admitted_after(third, millisecond + step));
  release(second);
  release(third);
  REQUIRE(exclusive.try_take());
  release(exclusive);

  LockRequest holder = reader();
  REQUIRE(holder.try_take());
  LockRequest next_writer = writer();
  REQUIRE(!next_writer.try_take());
  LockRequest later = reader();
  CHECK(is_admitted_after(later, millisecond));
}

}  // namespace
}  // namespace weft::rma
