#include "mpi/topology/topology.hpp"

#include <mpi.h>

#include <utility>

#include "base/error.hpp"

namespace weft::mpi {
namespace {

// For each axis, the rank before and then the rank after.
Neighbors neighbors_in(const Cartesian& grid, int rank) {
  std::vector<int> ranks;
  for (int axis = 0; axis < std::ssize(grid.axes()); ++axis) {
    const auto [before, after] = grid.shift(rank, axis, 1);
    ranks.push_back(before);
    ranks.push_back(after);
  }
  return {ranks, ranks};
}

Neighbors neighbors_in(const Graph& graph, int rank) {
  const std::span<const int> ranks = graph.neighbors_of(rank);
  return {{ranks.begin(), ranks.end()}, {ranks.begin(), ranks.end()}};
}

}  // namespace

Graph::Graph(std::span<const int> ends, const int* edges) : ends_{ends.begin(), ends.end()} {
  int edge_count = 0;
  for (const int end : ends) {
    if (end < edge_count) {
      base::fail(MPI_ERR_ARG, "the index is a running count of edges, but falls from {} to {}",
                 edge_count, end);
    }
    edge_count = end;
  }
  if (edges == nullptr && edge_count > 0) {
    base::fail(MPI_ERR_ARG, "the index counts {} edges, but the array of edges is null",
               edge_count);
  }
  edges_.assign(edges, edges + edge_count);
  for (const int node : edges_) {
    check_node(node);
  }
}

std::span<const int> Graph::neighbors_of(int rank) const {
  check_node(rank);
  const int start = rank == 0 ? 0 : ends_[rank - 1];
  return edges().subspan(start, ends_[rank] - start);
}

void Graph::check_node(int rank) const {
  if (rank < 0 || rank >= size()) {
    base::fail(MPI_ERR_RANK, "rank {} is not in the graph, whose size is {}", rank, size());
  }
}

Topology::Topology(Cartesian grid, int rank)
    : neighbors{neighbors_in(grid, rank)}, shape{std::move(grid)} {}

Topology::Topology(Graph graph, int rank)
    : neighbors{neighbors_in(graph, rank)}, shape{std::move(graph)} {}

Topology::Topology(DistributedGraph graph, Neighbors own_neighbors)
    : neighbors{std::move(own_neighbors)}, shape{std::move(graph)} {}

}  // namespace weft::mpi
