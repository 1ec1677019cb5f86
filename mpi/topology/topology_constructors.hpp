// The ways to make a communicator that has a topology. Ranks keep their order.
#pragma once

#include <span>
#include <vector>

#include "mpi/comm/constructors.hpp"
#include "mpi/topology/topology.hpp"

namespace weft::mpi {

struct Edge {
  int source;
  int destination;
  int weight;
};

// This process's rank in a grid or graph of `size` ranks made from `parent`, or MPI_UNDEFINED.
int rank_in_topology(const Communicator& parent, int size);

CommunicatorTask with_grid(Communicator& parent, Cartesian grid);
CommunicatorTask with_graph(Communicator& parent, Graph graph);

// `grid` is the parent's.
CommunicatorTask with_subgrid(Communicator& parent, const Cartesian& grid,
                              std::span<const int> keep);

// Each rank gives its own neighbors; or any edges at all, which go to the ranks at their ends.
CommunicatorTask with_neighbors(Communicator& parent, Neighbors neighbors, DistributedGraph graph);
CommunicatorTask with_edges(Communicator& parent, std::vector<Edge> edges, bool weighted);

}  // namespace weft::mpi
