#include "mpi/topology/topology.hpp"

#include <climits>
#include <functional>
#include <numeric>
#include <vector>

#include "mpi/topology/dims_create.hpp"
#include "support/catch.hpp"
#include "support/error_of.hpp"

namespace weft::mpi {
namespace {

using Numbers = std::vector<int>;
using test::error_of;

Numbers balanced(int ranks, Numbers extents) {
  dims_create(ranks, extents);
  return extents;
}

// Tries every list that does not increase.
void try_all(int rest, std::size_t count, Numbers& factors, Numbers& best) {
  if (factors.size() == count) {
    if (rest == 1 &&
        (best.empty() || factors.front() - factors.back() < best.front() - best.back())) {
      best = factors;
    }
    return;
  }
  for (int factor = 1; factor <= (factors.empty() ? rest : factors.back()); ++factor) {
    if (rest % factor == 0) {
      factors.push_back(factor);
      try_all(rest / factor, count, factors, best);
      factors.pop_back();
    }
  }
}

TEST_CASE("extents are balanced as in the standard's examples") {
  CHECK(balanced(6, {0, 0}) == Numbers{3, 2});
  CHECK(balanced(7, {0, 0}) == Numbers{7, 1});
  CHECK(balanced(6, {0, 3, 0}) == Numbers{2, 3, 1});
  CHECK(balanced(6, {2, 3}) == Numbers{2, 3});
  CHECK(balanced(1, {}).empty());
  CHECK(error_of([] { balanced(7, {0, 3, 0}); }) == MPI_ERR_DIMS);
}

TEST_CASE("no other extents are closer together than the balanced ones") {
  for (int ranks = 1; ranks <= 1000; ++ranks) {
    for (std::size_t count = 1; count <= 5; ++count) {
      Numbers factors;
      Numbers best;
      try_all(ranks, count, factors, best);
      REQUIRE(balanced(ranks, Numbers(count)) == best);
    }
  }
}

TEST_CASE("the largest ints and those with the most divisors are balanced in any dimensions") {
  for (const int ranks : {INT_MAX, 1 << 30, 2'095'133'040, 735'134'400, 1'440 * 720 * 2'039}) {
    for (const std::size_t count : {2, 3, 6, 10, 20, 100}) {
      const Numbers extents = balanced(ranks, Numbers(count));
      CHECK(std::accumulate(extents.begin(), extents.end(), 1, std::multiplies{}) == ranks);
      CHECK(std::is_sorted(extents.rbegin(), extents.rend()));
    }
  }
}

TEST_CASE("extents that cannot be balanced are refused") {
  CHECK(error_of([] { balanced(0, {0}); }) == MPI_ERR_ARG);
  CHECK(error_of([] { balanced(4, {-2, 0}); }) == MPI_ERR_DIMS);
  CHECK(error_of([] { balanced(8, {2, 2}); }) == MPI_ERR_DIMS);
  CHECK(error_of([] { balanced(4, {INT_MAX, INT_MAX, 0}); }) == MPI_ERR_DIMS);
}

const Cartesian& cylinder() {
  static const Cartesian grid{{{2, false}, {3, true}, {4, false}}};
  return grid;
}

TEST_CASE("a grid numbers its ranks in row-major order") {
  CHECK(cylinder().coordinates_of(23) == Numbers{1, 2, 3});
  CHECK(cylinder().coordinates_of(6) == Numbers{0, 1, 2});
  for (int rank = 0; rank < cylinder().size(); ++rank) {
    CHECK(cylinder().rank_at(cylinder().coordinates_of(rank)) == rank);
  }
}

TEST_CASE("only periodic axes wrap, by any distance") {
  CHECK(cylinder().rank_at(Numbers{0, -1, 0}) == 8);
  CHECK(error_of([] { cylinder().rank_at(Numbers{2, 0, 0}); }) == MPI_ERR_ARG);
  CHECK(cylinder().shift(0, 1, INT_MIN).destination == 4);
  CHECK(cylinder().shift(0, 1, INT_MIN).source == 8);
  CHECK(cylinder().shift(3, 2, INT_MAX).destination == MPI_PROC_NULL);
  CHECK(Topology{cylinder(), 3}.neighbors.sources ==
        Numbers{MPI_PROC_NULL, 15, 11, 7, 2, MPI_PROC_NULL});
}

TEST_CASE("a subgrid keeps the chosen axes") {
  const Numbers keep{1, 0, 1};
  CHECK(cylinder().subgrid(keep).size() == 8);
  CHECK(cylinder().origin_of_subgrid(keep, 23) == 8);
  CHECK(cylinder().subgrid(Numbers{0, 0, 0}).size() == 1);
}

TEST_CASE("impossible grids and questions are refused") {
  CHECK(error_of([] { Cartesian({{0, false}}).size(); }) == MPI_ERR_DIMS);
  CHECK(error_of([] { Cartesian({{1 << 16, false}, {1 << 16, false}}).size(); }) == MPI_ERR_DIMS);
  CHECK(error_of([] { cylinder().coordinates_of(24); }) == MPI_ERR_RANK);
  CHECK(error_of([] { cylinder().shift(0, 3, 1); }) == MPI_ERR_ARG);
}

TEST_CASE("a graph lists each node's edges, repeats included") {
  const Numbers edges{1, 1, 2, 0};
  const Graph graph{Numbers{3, 3, 4}, edges.data()};
  CHECK(Topology{graph, 0}.neighbors.destinations == Numbers{1, 1, 2});
  CHECK(graph.neighbors_of(1).empty());
  CHECK(error_of([&] { graph.neighbors_of(3); }) == MPI_ERR_RANK);
  CHECK(error_of([&] { Graph(Numbers{3, 2, 4}, edges.data()).size(); }) == MPI_ERR_ARG);
  CHECK(error_of([&] { Graph(Numbers{3, 4}, edges.data()).size(); }) == MPI_ERR_RANK);
  CHECK(error_of([&] { Graph(Numbers{1}, nullptr).size(); }) == MPI_ERR_ARG);
}

}  // namespace
}  // namespace weft::mpi
