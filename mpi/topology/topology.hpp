// The shapes that a communicator's ranks can be given: a Cartesian grid, or a graph.
#pragma once

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "mpi/topology/cartesian.hpp"

namespace weft::mpi {

// One rank's neighbors, in the order of a neighborhood collective's blocks. A rank may appear
// more than once, and a grid has MPI_PROC_NULL beyond an edge that does not wrap.
struct Neighbors {
  std::vector<int> sources;
  std::vector<int> destinations;
};

// A graph that every rank knows whole, in the form of MPI_Graph_create's arguments.
class Graph {
 public:
  // `ends[n]` counts the edges of nodes 0 to n. Throws if they, or the edges, make no graph.
  Graph(std::span<const int> ends, const int* edges);

  int size() const { return static_cast<int>(ends_.size()); }
  std::span<const int> ends() const { return ends_; }
  std::span<const int> edges() const { return edges_; }
  std::span<const int> neighbors_of(int rank) const;

 private:
  void check_node(int rank) const;

  std::vector<int> ends_;
  std::vector<int> edges_;
};

// A graph of which each rank knows only its own edges.
struct DistributedGraph {
  struct Weights {
    std::vector<int> sources;
    std::vector<int> destinations;
  };

  std::optional<Weights> weights;
};

struct Topology {
  Topology(Cartesian grid, int rank);
  Topology(Graph graph, int rank);
  Topology(DistributedGraph graph, Neighbors own_neighbors);

  Neighbors neighbors;
  std::variant<Cartesian, Graph, DistributedGraph> shape;
};

}  // namespace weft::mpi
