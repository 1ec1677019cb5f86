#include "base/backoff.hpp"

#include "support/catch.hpp"

namespace weft::base {
namespace {

TEST_CASE("a back-off doubles up to its limit, and a success starts it again") {
  Backoff<7> backoff;
  const auto skipped_after = [&](bool succeeded) {
    backoff.record(succeeded);
    int skipped = 0;
    while (!backoff.is_due()) {
      ++skipped;
    }
    return skipped;
  };
  for (const int expected : {0, 1, 3, 7, 7}) {
    CHECK(skipped_after(false) == expected);
  }
  CHECK(skipped_after(true) == 0);
  CHECK(skipped_after(false) == 0);
  CHECK(skipped_after(false) == 1);
}

}  // namespace
}  // namespace weft::base
