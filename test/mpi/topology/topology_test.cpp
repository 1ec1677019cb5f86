// Communicators with topologies. test/mpi/unit checks the arithmetic of larger grids.
#include <algorithm>
#include <array>

#include "mpi/comm/communicators.hpp"

namespace weft::test {
namespace {

using Pair = std::array<int, 2>;

int topology_of(MPI_Comm comm) {
  int kind = 0;
  MPI_Topo_test(comm, &kind);
  return kind;
}

// Its rows wrap around and its columns do not.
Comm make_cylinder(Pair& extents) {
  const Pair periods{0, 1};
  extents = {0, 0};
  MPI_Dims_create(size(), 2, extents.data());
  Comm grid;
  MPI_Cart_create(MPI_COMM_WORLD, 2, extents.data(), periods.data(), 1, grid.out());
  return grid;
}

struct Edges {
  explicit Edges(MPI_Comm graph) {
    int in = 0;
    int out = 0;
    MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
    sources = source_weights = Ranks(in, -1);
    destinations = destination_weights = Ranks(out, -1);
    MPI_Dist_graph_neighbors(graph, in, sources.data(), source_weights.data(), out,
                             destinations.data(), destination_weights.data());
  }

  int weighted = 0;
  Ranks sources;
  Ranks source_weights;
  Ranks destinations;
  Ranks destination_weights;
};

TEST_CASE("a grid tells each rank where it is and who is next to it") {
  Pair extents{};
  const Comm grid = duplicate(make_cylinder(extents));
  CHECK(topology_of(grid) == MPI_CART);
  CHECK(topology_of(MPI_COMM_WORLD) == MPI_UNDEFINED);

  Pair reported{};
  Pair periods{};
  Pair place{};
  MPI_Cart_get(grid, 2, reported.data(), periods.data(), place.data());
  CHECK(reported == extents);
  CHECK(periods == Pair{0, 1});
  CHECK(place == Pair{rank() / extents[1], rank() % extents[1]});

  int above = 0;
  int below = 0;
  MPI_Cart_shift(grid, 0, 1, &above, &below);
  CHECK(above == (place[0] == 0 ? MPI_PROC_NULL : rank() - extents[1]));
  CHECK(below == (place[0] == extents[0] - 1 ? MPI_PROC_NULL : rank() + extents[1]));

  const Pair once_around{place[0], place[1] - extents[1]};
  int found = -1;
  MPI_Cart_rank(grid, once_around.data(), &found);
  CHECK(found == rank());
}

TEST_CASE("a grid is cut into columns, and into points") {
  Pair extents{};
  const Comm grid = make_cylinder(extents);
  Comm column;
  MPI_Cart_sub(grid, Pair{1, 0}.data(), column.out());
  CHECK(peers_of(column) ==
        world_ranks_if([&](int other) { return other % extents[1] == rank() % extents[1]; }));

  Comm point;
  int dimensions = -1;
  MPI_Cart_sub(grid, Pair{0, 0}.data(), point.out());
  MPI_Cartdim_get(point, &dimensions);
  CHECK(peers_of(point) == Ranks{rank()});
  CHECK(dimensions == 0);
}

TEST_CASE("ranks beyond a small grid are left out") {
  const int one = 1;
  Comm grid;
  int mapped = 0;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &one, &one, 0, grid.out());
  MPI_Cart_map(MPI_COMM_WORLD, 1, &one, &one, &mapped);
  CHECK((grid.get() == MPI_COMM_NULL) == (rank() != 0));
  CHECK(mapped == (rank() == 0 ? 0 : MPI_UNDEFINED));
}

TEST_CASE("a graph gives back its edges, as many as there is room for") {
  Ranks ends;
  Ranks edges;
  for (const int node : all_ranks()) {
    edges.insert(edges.end(), {(node + 1) % size(), node});
    ends.push_back(2 * (node + 1));
  }
  Comm graph;
  MPI_Graph_create(MPI_COMM_WORLD, size(), ends.data(), edges.data(), 0, graph.out());
  CHECK(topology_of(graph) == MPI_GRAPH);

  Pair counts{};
  MPI_Graphdims_get(graph, &counts[0], &counts[1]);
  CHECK(counts == Pair{size(), 2 * size()});
  Ranks reported_ends(ends.size());
  Ranks reported_edges(edges.size());
  MPI_Graph_get(graph, size(), 2 * size(), reported_ends.data(), reported_edges.data());
  CHECK(reported_ends == ends);
  CHECK(reported_edges == edges);

  Pair neighbors{-1, -1};
  MPI_Graph_neighbors(graph, size() - 1, 1, neighbors.data());
  CHECK(neighbors == Pair{0, -1});
}

TEST_CASE("adjacent neighbors keep their order, and an unweighted graph writes no weights") {
  const Ranks sources = reversed(all_ranks());
  Comm graph;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, size(), sources.data(), MPI_UNWEIGHTED, size(),
                                 all_ranks().data(), MPI_UNWEIGHTED, MPI_INFO_NULL, 0, graph.out());
  const Edges edges{graph};
  CHECK(topology_of(graph) == MPI_DIST_GRAPH);
  CHECK(edges.weighted == 0);
  CHECK(edges.sources == sources);
  CHECK(edges.destinations == all_ranks());
  CHECK(edges.source_weights == Ranks(size(), -1));
}

TEST_CASE("edges that one rank gives reach the ranks at both their ends") {
  // A ring, in which each edge weighs ten times its source.
  const Ranks sources = all_ranks();
  const Ranks degrees(size(), 1);
  Ranks destinations = sources;
  std::rotate(destinations.begin(), destinations.begin() + 1, destinations.end());
  Ranks weights;
  for (const int source : sources) {
    weights.push_back(10 * source);
  }
  const bool gives = rank() == size() - 1;
  Comm graph;
  MPI_Dist_graph_create(MPI_COMM_WORLD, gives ? size() : 0, sources.data(), degrees.data(),
                        destinations.data(), gives ? weights.data() : MPI_WEIGHTS_EMPTY,
                        MPI_INFO_NULL, 0, graph.out());
  const Edges edges{graph};
  const int previous = (rank() + size() - 1) % size();
  CHECK(edges.weighted == 1);
  CHECK(edges.sources == Ranks{previous});
  CHECK(edges.source_weights == Ranks{10 * previous});
  CHECK(edges.destinations == Ranks{(rank() + 1) % size()});
  CHECK(edges.destination_weights == Ranks{10 * rank()});
}

TEST_CASE_METHOD(AllErrorsReturn, "bad topologies and questions are refused") {
  const int too_many = size() + 1;
  const int zero = 0;
  const int one = 1;
  const int negative = -1;
  int result = 0;
  MPI_Comm comm = MPI_COMM_NULL;
  CHECK(error_class(MPI_Cart_create(MPI_COMM_WORLD, 1, &too_many, &one, 0, &comm)) == MPI_ERR_ARG);
  CHECK(error_class(MPI_Cart_create(MPI_COMM_WORLD, 1, &zero, &one, 0, &comm)) == MPI_ERR_DIMS);
  CHECK(error_class(MPI_Cart_create(MPI_COMM_WORLD, -1, &one, &one, 0, &comm)) == MPI_ERR_ARG);
  CHECK(error_class(MPI_Graph_create(MPI_COMM_WORLD, 1, &one, &one, 0, &comm)) == MPI_ERR_RANK);
  CHECK(error_class(MPI_Cartdim_get(MPI_COMM_WORLD, &result)) == MPI_ERR_TOPOLOGY);
  CHECK(error_class(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &zero, &one, &too_many, MPI_UNWEIGHTED,
                                          MPI_INFO_NULL, 0, &comm)) == MPI_ERR_RANK);
  for (const int* weights : {&negative, static_cast<const int*>(MPI_WEIGHTS_EMPTY)}) {
    CHECK(error_class(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &zero, &one, &zero, weights,
                                            MPI_INFO_NULL, 0, &comm)) == MPI_ERR_ARG);
  }

  Pair extents{};
  const Comm grid = make_cylinder(extents);
  CHECK(error_class(MPI_Graph_neighbors_count(grid, 0, &result)) == MPI_ERR_TOPOLOGY);
  CHECK(error_class(MPI_Cart_coords(grid, size(), 2, extents.data())) == MPI_ERR_RANK);
  CHECK(error_class(MPI_Cart_coords(grid, 0, 1, extents.data())) == MPI_ERR_ARG);
}

}  // namespace
}  // namespace weft::test
