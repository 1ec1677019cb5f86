// The shared memory that holds the shared file pointers.
#include "mpi/io/counter_pool.hpp"

#include <vector>

#include "support/catch.hpp"

namespace weft::io {
namespace {

TEST_CASE("each open file has its own shared pointer, which a peer finds by its key") {
  base::DescriptorServer server;
  CounterPool pool{server};
  constexpr int files = 600;  // More than one segment holds.
  std::vector<CounterPool::Slot> slots;
  slots.reserve(files);
  for (int file = 0; file < files; ++file) {
    slots.emplace_back(pool.take()).counters->position += file + 1;
  }
  for (const int file : {0, 1, 511, 512, files - 1}) {
    const CounterPool::Key& key = slots[file].key;
    const base::Mapping mapping = base::attach_segment(key.segment);
    CHECK(CounterPool::counters_in(mapping, key.index)->position.load() == file + 1);
  }
}

TEST_CASE("a file that reuses the counters of a closed file starts at zero") {
  base::DescriptorServer server;
  CounterPool pool{server};
  const CounterPool::Slot closed = pool.take();
  closed.counters->position = 100;
  closed.counters->last_reported_failure = 2;
  pool.give_back(closed);
  const CounterPool::Slot opened = pool.take();
  REQUIRE(opened.counters == closed.counters);
  CHECK(opened.counters->position.load() == 0);
  CHECK(opened.counters->last_reported_failure.load() == 0);
}

}  // namespace
}  // namespace weft::io
