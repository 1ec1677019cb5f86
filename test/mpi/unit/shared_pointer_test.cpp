// The shared file pointer, among ranks that reach its owner by memory, by messages, or some by
// each.
#include "mpi/io/shared_pointer.hpp"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <numeric>
#include <vector>

#include "support/catch.hpp"
#include "support/cluster.hpp"

namespace weft::io {
namespace {

struct PointerFixture {
  static constexpr int ranks = 4;

  PointerFixture() {
    for (int rank = 0; rank < ranks; ++rank) {
      const auto is_near = [this, rank](pml::Rank other) {
        return std::max<int>(rank, other) < ranks_on_owners_node;
      };
      pointers.emplace_back(cluster[rank].world(), pool, is_near);
    }
  }

  // Every rank opens its pointer and runs `use`. The pointers close once all ranks have done so.
  template <class Use>
  void run(Use use) {
    int finished = 0;
    cluster.run([&](test::ClusterRank& self) -> base::Task<> {
      SharedPointer& pointer = pointers[self.rank()];
      pointer.open(owner().key(), self.scheduler());
      co_await use(self, pointer);
      ++finished;
      co_await base::until([&] { return finished == ranks; });
      co_await pointer.close();
    });
  }

  SharedPointer& owner() { return pointers[SharedPointer::owner]; }

  int ranks_on_owners_node = GENERATE(1, 2, int{ranks});
  base::DescriptorServer server;
  CounterPool pool{server};
  test::Cluster cluster{{.ranks = ranks, .seed = GENERATE(range<std::uint64_t>(1, 5))}};
  std::deque<SharedPointer> pointers;
};

base::Task<> advance_and_note(SharedPointer& pointer, Offset bytes, Offset& old_position) {
  old_position = co_await pointer.advance(bytes);
}

TEST_CASE_METHOD(PointerFixture, "no two ranks get the same bytes, and only far ranks send") {
  constexpr int rounds = 5;
  constexpr Offset start = 100;
  owner().set(start);
  std::vector<Offset> positions;
  run([&](test::ClusterRank& /*self*/, SharedPointer& pointer) -> base::Task<> {
    for (int round = 0; round < rounds; ++round) {
      const Offset position = co_await pointer.advance(1);
      positions.push_back(position);
    }
  });

  std::vector<Offset> expected(std::size_t{ranks} * rounds);
  std::iota(expected.begin(), expected.end(), start);
  std::ranges::sort(positions);
  CHECK(positions == expected);
  CHECK(owner().get() == expected.back() + 1);
  for (int rank = 1; rank < ranks; ++rank) {
    CHECK(cluster.traffic_of(rank).messages == (rank < ranks_on_owners_node ? 0 : rounds));
  }
}

TEST_CASE_METHOD(PointerFixture, "a rank's advances take effect in the order in which they start") {
  std::vector<Offset> positions(4);
  run([&](test::ClusterRank& self, SharedPointer& pointer) -> base::Task<> {
    std::deque<base::Completion> advances(self.rank() == ranks - 1 ? positions.size() : 0);
    for (std::size_t index = 0; index < advances.size(); ++index) {
      self.scheduler().start(advance_and_note(pointer, Offset{1} << index, positions[index]),
                             advances[index]);
    }
    for (base::Completion& advance : advances) {
      co_await advance;
    }
  });
  CHECK(positions == std::vector<Offset>{0, 1, 3, 7});
}

TEST_CASE_METHOD(PointerFixture, "one rank reports each failure, and the position stays") {
  std::vector<int> reports;
  int answers = 0;
  run([&](test::ClusterRank& /*self*/, SharedPointer& pointer) -> base::Task<> {
    for (int failure = 1; failure <= 2; ++failure) {
      const bool is_first = co_await pointer.is_first_to_report(failure);
      if (is_first) {
        reports.push_back(failure);
      }
      ++answers;
      co_await base::until([&] { return answers >= failure * ranks; });
    }
  });
  CHECK(reports == std::vector{1, 2});
  CHECK(owner().get() == 0);
}

TEST_CASE_METHOD(PointerFixture, "closing an unused pointer leaves no task, and may be repeated") {
  run([](test::ClusterRank& /*self*/, SharedPointer& /*pointer*/) -> base::Task<> { co_return; });
  CHECK(!cluster[SharedPointer::owner].scheduler().busy());
  cluster.run([&](test::ClusterRank& self) { return pointers[self.rank()].close(); });
}

}  // namespace
}  // namespace weft::io
