#include "mpi/topology/topology_constructors.hpp"

#include <utility>

#include "base/error.hpp"

namespace weft::mpi {
namespace {

template <class Shape>
CommunicatorTask split_into(Communicator& parent, int color, Shape shape) {
  auto child = co_await split(parent, color, 0);
  if (child && child->size() != shape.size()) {
    base::fail(MPI_ERR_TOPOLOGY, "the ranks did not all describe the same topology");
  }
  if (child) {
    child->topology = std::make_shared<const Topology>(std::move(shape), child->rank());
  }
  co_return child;
}

int color_for(const Communicator& parent, int size) {
  return rank_in_topology(parent, size) == MPI_UNDEFINED ? MPI_UNDEFINED : 0;
}

void check_neighbor(const Communicator& parent, int rank) {
  if (rank < 0 || rank >= parent.size()) {
    base::fail(MPI_ERR_RANK, "an edge ends at rank {}, but the communicator's size is {}", rank,
               parent.size());
  }
}

// For each rank, the edges that start or end there.
std::vector<std::vector<Edge>> sort_by_ends(const Communicator& parent,
                                            const std::vector<Edge>& edges) {
  std::vector<std::vector<Edge>> by_rank(parent.size());
  for (const Edge& edge : edges) {
    check_neighbor(parent, edge.source);
    check_neighbor(parent, edge.destination);
    by_rank[edge.source].push_back(edge);
    if (edge.destination != edge.source) {
      by_rank[edge.destination].push_back(edge);
    }
  }
  return by_rank;
}

}  // namespace

int rank_in_topology(const Communicator& parent, int size) {
  if (size > parent.size()) {
    base::fail(MPI_ERR_ARG, "the topology has {} ranks, but the communicator has only {}", size,
               parent.size());
  }
  return parent.rank() < size ? parent.rank() : MPI_UNDEFINED;
}

CommunicatorTask with_grid(Communicator& parent, Cartesian grid) {
  const int color = color_for(parent, grid.size());
  return split_into(parent, color, std::move(grid));
}

CommunicatorTask with_graph(Communicator& parent, Graph graph) {
  const int color = color_for(parent, graph.size());
  return split_into(parent, color, std::move(graph));
}

CommunicatorTask with_subgrid(Communicator& parent, const Cartesian& grid,
                              std::span<const int> keep) {
  return split_into(parent, grid.origin_of_subgrid(keep, parent.rank()), grid.subgrid(keep));
}

CommunicatorTask with_neighbors(Communicator& parent, Neighbors neighbors, DistributedGraph graph) {
  for (const std::vector<int>* ranks : {&neighbors.sources, &neighbors.destinations}) {
    for (const int rank : *ranks) {
      // Stencil codes list MPI_PROC_NULL at their edges, and other MPIs let them.
      if (rank != MPI_PROC_NULL) {
        check_neighbor(parent, rank);
      }
    }
  }
  auto child = co_await duplicate(parent);
  child->topology = std::make_shared<const Topology>(std::move(graph), std::move(neighbors));
  co_return child;
}

CommunicatorTask with_edges(Communicator& parent, std::vector<Edge> edges, bool weighted) {
  auto by_rank = sort_by_ends(parent, edges);
  by_rank = co_await coll::alltoall_lists(blocking_call(parent), std::move(by_rank));

  Neighbors neighbors;
  DistributedGraph::Weights weights;
  for (const std::vector<Edge>& from_one_rank : by_rank) {
    for (const Edge& edge : from_one_rank) {
      if (edge.destination == parent.rank()) {
        neighbors.sources.push_back(edge.source);
        weights.sources.push_back(edge.weight);
      }
      if (edge.source == parent.rank()) {
        neighbors.destinations.push_back(edge.destination);
        weights.destinations.push_back(edge.weight);
      }
    }
  }
  DistributedGraph graph;
  if (weighted) {
    graph.weights = std::move(weights);
  }
  co_return co_await with_neighbors(parent, std::move(neighbors), std::move(graph));
}

}  // namespace weft::mpi
