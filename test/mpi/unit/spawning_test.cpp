#include "mpi/dpm/spawning.hpp"

#include <algorithm>
#include <random>
#include <string>

#include "support/catch.hpp"
#include "support/error_of.hpp"

namespace weft::test {
namespace {

using mpi::largest_soft_count;

TEST_CASE("a soft spawn takes the largest allowed count, however the triplet runs") {
  for (int first = -2; first < 9; ++first) {
    for (int last = -2; last < 9; ++last) {
      for (const int stride : {1, 2, 5}) {
        const int step = last < first ? -stride : stride;
        int expected = 0;
        for (int count = first; (last - count) * step >= 0; count += step) {
          expected = count <= 6 ? std::max(expected, count) : expected;
        }
        REQUIRE(largest_soft_count(base::format("{}:{}:{}", first, last, step), 6) == expected);
      }
    }
  }
  CHECK(largest_soft_count("2:10:2, 7", 7) == 7);
  CHECK(largest_soft_count("-2147483648:2147483647:2147483647", 2147483647) == 2147483646);
}

TEST_CASE("a malformed set of soft counts is refused") {
  for (const char* set :
       {"x", "1:", ":", "1::2", "1:2:3:4", "1:4:0", "4:1", "1:4:-1", "9999999999"}) {
    INFO(set);
    CHECK(error_of([&] { largest_soft_count(set, 4); }) == MPI_ERR_INFO_VALUE);
  }
  std::mt19937 random{1};
  for (int round = 0; round < 3000; ++round) {
    std::string set(random() % 8, ' ');
    std::ranges::generate(set, [&] { return "0129::,- "[random() % 9]; });
    int count = 0;
    const int code = error_of([&] { count = largest_soft_count(set, 20); });
    INFO(set);
    REQUIRE((code == MPI_ERR_INFO_VALUE || (code == MPI_SUCCESS && count >= 0 && count <= 20)));
  }
}

}  // namespace
}  // namespace weft::test
