#include <malloc.h>

#include <array>
#include <string>
#include <thread>
#include <vector>

#include "base/async/completion.hpp"
#include "base/async/task_group.hpp"
#include "base/block_pool.hpp"
#include "support/catch.hpp"

namespace weft::base {
namespace {

Task<int> twice(int value) {
  co_return 2 * value;
}

Task<> add_twice(int times, int& sum) {
  for (int round = 0; round < times; ++round) {
    sum += co_await twice(1);
  }
}

Task<> wait_for(Completion& event) {
  co_await event;
}

Task<> wait_for_all(Scheduler& scheduler, std::array<Completion, 2>& events) {
  TaskGroup group{scheduler};
  for (Completion& event : events) {
    group.start(wait_for(event));
  }
  co_await group.finish();
}

Task<> call_when(const bool& flag, int& calls) {
  co_await until([&] { return flag; });
  co_await call_user([&] { ++calls; });
}

struct DestructionLogger {
  std::string& log;
  char name;
  ~DestructionLogger() { log += name; }
};

Task<> wait_as(char name, std::string& log, Completion& event) {
  const DestructionLogger logger{log, name};
  co_await event;
}

Task<> start_child(Scheduler& scheduler, std::string& log, Completion& event) {
  const DestructionLogger logger{log, 'p'};
  TaskGroup group{scheduler};
  group.start(wait_as('c', log, event));
  co_await group.finish();
}

TEST_CASE("tasks that never suspend finish inline on a flat stack") {
  Scheduler scheduler;
  Completion completion;
  int sum = 0;
  scheduler.start(add_twice(1000000, sum), completion);
  CHECK(completion.done());
  CHECK(sum == 2000000);
  CHECK_FALSE(scheduler.busy());
}

TEST_CASE("a group waits for every task before it throws the first error") {
  Scheduler scheduler;
  std::array<Completion, 2> events;
  Completion completion;
  scheduler.start(wait_for_all(scheduler, events), completion);

  events[0].fail(Error{MPI_ERR_TRUNCATE, "too long"});
  scheduler.run(Thread::user);
  CHECK_FALSE(completion.done());

  events[1].finish();
  scheduler.run(Thread::user);
  REQUIRE(completion.done());
  CHECK(completion.error()->code() == MPI_ERR_TRUNCATE);
}

TEST_CASE("the progress thread polls conditions but leaves callbacks to a user's thread") {
  Scheduler scheduler;
  bool flag = false;
  int calls = 0;
  scheduler.detach(call_when(flag, calls));
  CHECK(scheduler.run(Thread::progress) == 0);

  flag = true;
  CHECK(scheduler.run(Thread::progress) == 1);
  CHECK(scheduler.run(Thread::progress) == 0);
  CHECK(calls == 0);

  scheduler.run(Thread::user);
  CHECK(calls == 1);
}

TEST_CASE("an abandoned task stops listening") {
  Scheduler scheduler;
  Completion event;
  scheduler.detach(wait_for(event));
  CHECK(scheduler.busy());

  scheduler.abandon_tasks();
  event.finish();
  CHECK_FALSE(scheduler.busy());
  CHECK(scheduler.run(Thread::user) == 0);
}

TEST_CASE("a child is abandoned before its parent, and an owner after both") {
  Scheduler scheduler;
  Completion never;
  std::string log;
  scheduler.detach_owner(wait_as('k', log, never));
  scheduler.detach(start_child(scheduler, log, never));
  scheduler.detach_owner(wait_as('k', log, never));

  scheduler.abandon_tasks();
  CHECK(log == "cpkk");
  CHECK_FALSE(scheduler.busy());
}

TEST_CASE("a thread that only frees blocks takes none of them with it when it ends") {
  constexpr std::size_t bytes = 1024;
  std::vector<void*> blocks(256);
  const std::size_t used_before = mallinfo2().uordblks;
  for (void*& block : blocks) {
    block = allocate_block(bytes);
  }
  std::thread{[&blocks] {
    for (void* block : blocks) {
      free_block(block, bytes);
    }
  }}.join();
  // The C library keeps a little for the thread itself.
  CHECK(mallinfo2().uordblks < used_before + blocks.size() * bytes / 4);
}

}  // namespace
}  // namespace weft::base
