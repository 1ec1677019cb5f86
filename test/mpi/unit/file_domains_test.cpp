// How two-phase I/O divides a file among aggregators, and which bytes an aggregator writes.
#include <algorithm>
#include <limits>
#include <random>
#include <span>
#include <vector>

#include "coll/resources.hpp"
#include "coll/team.hpp"
#include "mpi/io/two_phase/coverage.hpp"
#include "mpi/io/two_phase/two_phase.hpp"
#include "support/catch.hpp"
#include "support/cluster.hpp"

namespace weft::io {
namespace {

using base::kibibyte;
using base::mebibyte;
using Ranks = std::vector<coll::Rank>;

// Rank 0's team. Each node has consecutive ranks.
struct TeamOnNodes {
  TeamOnNodes(int ranks, int ranks_per_node)
      : cluster{{.ranks = ranks, .node_of = [=](int rank) { return rank / ranks_per_node; }}} {}

  test::Cluster cluster;
  coll::Resources resources{cluster[0].settings()};
  coll::Team team{resources, cluster[0].world()};
};

FileExtents extents_of(const StridedRuns& runs) {
  return FileExtents{std::span{&runs, 1}};
}

TEST_CASE("stripes go to one aggregator of each node before any node's second") {
  TeamOnNodes job{7, 3};
  const FileDomains domains{
      std::vector<Range>(7), {.stripe_bytes = 100, .aggregators = 5}, job.team};
  Ranks aggregators;
  aggregators.reserve(7);
  for (StripeIndex stripe = 0; stripe < 7; ++stripe) {
    aggregators.push_back(domains.aggregator_of(stripe));
  }
  CHECK(aggregators == Ranks{0, 3, 6, 1, 4, 0, 3});
}

TEST_CASE("an aggregator visits exactly those of its stripes that meet an access range") {
  constexpr int ranks = 5;
  constexpr Offset stripe_bytes = 10;
  constexpr StripeIndex stripes = 30;
  const unsigned seed = GENERATE(range(0U, 20U));
  CAPTURE(seed);
  std::mt19937 random{seed};
  std::vector<Range> ranges(ranks);
  std::ranges::generate(ranges, [&] {
    const auto first = static_cast<Offset>(random() % 50 * 5);
    return Range::at(first, random() % 10 * 5);
  });
  TeamOnNodes job{ranks, 2};
  const FileDomains domains{ranges, {.stripe_bytes = stripe_bytes, .aggregators = 3}, job.team};

  std::vector<StripeIndex> next(ranks, FileDomains::none);
  for (StripeIndex stripe = stripes; stripe >= 0; --stripe) {
    Ranks clients;
    std::vector<StripeIndex> found;
    for (coll::Rank rank = 0; rank < ranks; ++rank) {
      const Range own = ranges[rank];
      if (!own.empty() && own.first / stripe_bytes <= stripe &&
          stripe <= (own.end - 1) / stripe_bytes) {
        clients.push_back(rank);
        next[domains.aggregator_of(stripe)] = stripe;
      }
      found.push_back(domains.next_stripe_of(rank, stripe));
    }
    REQUIRE(domains.clients_in(stripe) == clients);
    REQUIRE(found == next);
  }
}

TEST_CASE("two phases need two ranks with an access range") {
  TeamOnNodes job{3, 3};
  const Hints hints = Hints::defaults(3, 1);
  CHECK(!FileDomains{{{}, {0, 10}, {}}, hints, job.team}.needs_two_phase());
  CHECK(FileDomains{{{}, {0, 10}, {5, 6}}, hints, job.team}.needs_two_phase());
}

TEST_CASE("on one node a small call has smaller stripes, unless the program gave hints") {
  TeamOnNodes job{2, 2};
  const auto stripe_bytes_for = [&](std::size_t bytes, bool were_given) {
    const Hints hints{.stripe_bytes = mebibyte, .aggregators = 2, .were_given = were_given};
    return FileDomains{std::vector(2, Range::at(0, bytes)), hints, job.team}.range_of(0).bytes();
  };
  CHECK(stripe_bytes_for(100, false) == 64 * kibibyte);
  CHECK(stripe_bytes_for(400 * kibibyte, false) == 256 * kibibyte);
  CHECK(stripe_bytes_for(100 * mebibyte, false) == mebibyte);
  CHECK(stripe_bytes_for(100, true) == mebibyte);
}

TEST_CASE("the last stripe ends at the largest offset") {
  constexpr Offset largest = std::numeric_limits<Offset>::max();
  TeamOnNodes job{2, 1};
  const FileDomains domains{{{largest - 8, largest}, {}}, Hints::defaults(2, 2), job.team};
  const StripeIndex last = domains.stripe_at(largest - 1);
  CHECK(domains.range_of(last).end == largest);
  CHECK(domains.clients_in(last) == Ranks{0});
}

TEST_CASE("only many short runs that are close together take part in two phases") {
  TeamOnNodes one_node{2, 2};
  TeamOnNodes two_nodes{2, 1};
  const auto takes_part = [](TeamOnNodes& job, const StridedRuns& runs, bool calls_are_cheap) {
    return !access_range_for(extents_of(runs), job.team, calls_are_cheap).empty();
  };
  CHECK(takes_part(one_node, {.bytes = 8, .count = 100, .stride = 16}, true));
  CHECK(!takes_part(one_node, {.bytes = 8, .count = 100, .stride = mebibyte}, true));

  const StridedRuns few{.bytes = 8, .count = 2, .stride = 16};
  CHECK(!takes_part(one_node, few, true));
  CHECK(takes_part(one_node, few, false));

  const StridedRuns long_runs{.bytes = 64 * kibibyte, .count = 100, .stride = 128 * kibibyte};
  CHECK(!takes_part(one_node, long_runs, false));
  CHECK(takes_part(two_nodes, long_runs, false));
}

TEST_CASE("coverage finds the runs of written bytes, however the writers overlap") {
  const unsigned seed = GENERATE(range(0U, 20U));
  CAPTURE(seed);
  std::mt19937 random{seed};
  const Range stripe = Range::at(1001, seed % 2 == 0 ? 512 : 500);
  Coverage coverage{stripe};
  std::vector<bool> written(stripe.end);
  for (int writer = 0; writer < 3; ++writer) {
    StridedRuns runs{.bytes = 1 + random() % (writer == 0 ? 150 : 20), .count = 2};
    runs.stride = static_cast<Offset>(runs.bytes + random() % 40);
    const Offset latest = stripe.end - runs.at(1).end;
    runs.offset = std::min(latest, stripe.first + static_cast<Offset>(random() % 500));
    coverage.add(extents_of(runs));
    for (const Range run : {runs.at(0), runs.at(1)}) {
      std::fill(written.begin() + run.first, written.begin() + run.end, true);
    }
  }
  for (Offset offset = stripe.first; offset <= stripe.end; ++offset) {
    const auto first = std::find(written.begin() + offset, written.end(), true);
    const Range run = coverage.next_run(offset);
    REQUIRE(run.first == first - written.begin());
    REQUIRE(run.end == std::find(first, written.end(), false) - written.begin());
  }
}

}  // namespace
}  // namespace weft::io
