// Weft never reorders ranks, as the standard allows.
#include <algorithm>
#include <variant>
#include <vector>

#include "api/communicators.hpp"
#include "api/core/boundary.hpp"
#include "api/topologies_entries.hpp"
#include "mpi/topology/dims_create.hpp"
#include "mpi/topology/topology_constructors.hpp"

namespace weft::api {
namespace {

using mpi::Cartesian;
using mpi::Communicator;
using mpi::DistributedGraph;
using mpi::Graph;

template <class Shape>
const Shape* find_shape(const Communicator& comm) {
  return comm.topology ? std::get_if<Shape>(&comm.topology->shape) : nullptr;
}

template <class Shape>
const Shape& shape_of(const Communicator& comm, std::string_view name) {
  const auto* shape = find_shape<Shape>(comm);
  if (shape == nullptr) {
    base::fail(MPI_ERR_TOPOLOGY, "the communicator has no {} topology", name);
  }
  return *shape;
}

const Cartesian& grid_of(const Communicator& comm) {
  return shape_of<Cartesian>(comm, "Cartesian");
}

const Graph& graph_of(const Communicator& comm) {
  return shape_of<Graph>(comm, "graph");
}

const DistributedGraph& distributed_graph_of(const Communicator& comm) {
  return shape_of<DistributedGraph>(comm, "distributed graph");
}

Cartesian to_grid(std::span<const int> dims, std::span<const int> periods) {
  std::vector<Cartesian::Axis> axes;
  axes.reserve(dims.size());
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    axes.push_back({dims[axis], periods[axis] != 0});
  }
  return Cartesian{std::move(axes)};
}

std::span<const int> for_each_axis(const Cartesian& grid, const int* array, const char* name) {
  return to_span(array, std::ssize(grid.axes()), name);
}

// The room for `count` weights, which MPI's two placeholders do not have.
template <class Int>
std::span<Int> weights_at(Int* weights, std::size_t count) {
  if (count != 0 && (weights == MPI_UNWEIGHTED || weights == MPI_WEIGHTS_EMPTY)) {
    base::fail(MPI_ERR_ARG, "{} edges of a weighted graph have no array of weights", count);
  }
  return to_span(weights, static_cast<MPI_Count>(count), "the array of weights");
}

std::vector<int> to_weights(const int* weights, std::size_t count) {
  std::vector<int> checked;
  for (const int weight : weights_at(weights, count)) {
    if (weight < 0) {
      throw_negative_argument(MPI_ERR_ARG, "the weight of an edge", weight);
    }
    checked.push_back(weight);
  }
  return checked;
}

void copy_what_fits(std::span<const int> values, std::span<int> room) {
  std::copy_n(values.begin(), std::min(values.size(), room.size()), room.begin());
}

void report_weights(std::span<const int> weights, int* array, std::size_t room) {
  if (array != MPI_UNWEIGHTED) {
    copy_what_fits(weights, weights_at(array, std::min(weights.size(), room)));
  }
}

}  // namespace

int topo_test(Communicator& comm) {
  if (comm.topology == nullptr) {
    return MPI_UNDEFINED;
  }
  if (find_shape<Cartesian>(comm) != nullptr) {
    return MPI_CART;
  }
  return find_shape<Graph>(comm) != nullptr ? MPI_GRAPH : MPI_DIST_GRAPH;
}

void dims_create(int nnodes, std::span<int> dims) {
  mpi::dims_create(nnodes, dims);
}

MPI_Comm cart_create(Communicator& comm_old, std::span<const int> dims,
                     std::span<const int> periods, bool /*reorder*/) {
  return construct(mpi::with_grid(as_intra(comm_old), to_grid(dims, periods)));
}

int cart_map(Communicator& comm, std::span<const int> dims, std::span<const int> periods) {
  return mpi::rank_in_topology(as_intra(comm), to_grid(dims, periods).size());
}

MPI_Comm cart_sub(Communicator& comm, const int* remain_dims) {
  const Cartesian& grid = grid_of(comm);
  return construct(mpi::with_subgrid(comm, grid, for_each_axis(grid, remain_dims, "remain_dims")));
}

int cartdim_get(Communicator& comm) {
  return static_cast<int>(grid_of(comm).axes().size());
}

void cart_get(Communicator& comm, std::span<int> dims, std::span<int> periods,
              std::span<int> coords) {
  cart_coords(comm, comm.rank(), coords);
  const std::span<const Cartesian::Axis> axes = grid_of(comm).axes();
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    dims[axis] = axes[axis].extent;
    periods[axis] = axes[axis].periodic ? 1 : 0;
  }
}

int cart_rank(Communicator& comm, const int* coords) {
  const Cartesian& grid = grid_of(comm);
  return grid.rank_at(for_each_axis(grid, coords, "coords"));
}

void cart_coords(Communicator& comm, int rank, std::span<int> coords) {
  const std::vector<int> coordinates = grid_of(comm).coordinates_of(rank);
  if (coords.size() < coordinates.size()) {
    base::fail(MPI_ERR_ARG, "maxdims is {}, but the grid has {} dimensions", coords.size(),
               coordinates.size());
  }
  copy_what_fits(coordinates, coords);
}

void cart_shift(Communicator& comm, int direction, int disp, int& rank_source, int& rank_dest) {
  const Cartesian::Shift shift = grid_of(comm).shift(comm.rank(), direction, disp);
  rank_source = shift.source;
  rank_dest = shift.destination;
}

MPI_Comm graph_create(Communicator& comm_old, std::span<const int> index, const int* edges,
                      bool /*reorder*/) {
  return construct(mpi::with_graph(as_intra(comm_old), Graph{index, edges}));
}

int graph_map(Communicator& comm, std::span<const int> index, const int* edges) {
  return mpi::rank_in_topology(as_intra(comm), Graph{index, edges}.size());
}

void graphdims_get(Communicator& comm, int& nnodes, int& nedges) {
  nnodes = graph_of(comm).size();
  nedges = static_cast<int>(graph_of(comm).edges().size());
}

void graph_get(Communicator& comm, std::span<int> index, std::span<int> edges) {
  copy_what_fits(graph_of(comm).ends(), index);
  copy_what_fits(graph_of(comm).edges(), edges);
}

int graph_neighbors_count(Communicator& comm, int rank) {
  return static_cast<int>(graph_of(comm).neighbors_of(rank).size());
}

void graph_neighbors(Communicator& comm, int rank, std::span<int> neighbors) {
  copy_what_fits(graph_of(comm).neighbors_of(rank), neighbors);
}

MPI_Comm dist_graph_create(Communicator& comm_old, std::span<const int> sources,
                           std::span<const int> degrees, const int* destinations,
                           const int* weights, const mpi::Info& info, bool /*reorder*/) {
  std::vector<mpi::Edge> edges;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    for (const int destination : to_span(destinations, degrees[index], "a source's destinations")) {
      edges.push_back({sources[index], destination, 0});
    }
    destinations += degrees[index];
  }
  const bool weighted = weights != MPI_UNWEIGHTED;
  if (weighted) {
    const std::vector<int> checked = to_weights(weights, edges.size());
    for (std::size_t index = 0; index < edges.size(); ++index) {
      edges[index].weight = checked[index];
    }
  }
  return construct(mpi::with_edges(as_intra(comm_old), std::move(edges), weighted), info);
}

MPI_Comm dist_graph_create_adjacent(Communicator& comm_old, std::span<const int> sources,
                                    const int* sourceweights, std::span<const int> destinations,
                                    const int* destweights, const mpi::Info& info,
                                    bool /*reorder*/) {
  mpi::Neighbors neighbors{{sources.begin(), sources.end()},
                           {destinations.begin(), destinations.end()}};
  DistributedGraph graph;
  if (sourceweights != MPI_UNWEIGHTED || destweights != MPI_UNWEIGHTED) {
    graph.weights = {to_weights(sourceweights, sources.size()),
                     to_weights(destweights, destinations.size())};
  }
  return construct(mpi::with_neighbors(as_intra(comm_old), std::move(neighbors), std::move(graph)),
                   info);
}

void dist_graph_neighbors_count(Communicator& comm, int& indegree, int& outdegree, bool& weighted) {
  weighted = distributed_graph_of(comm).weights.has_value();
  indegree = static_cast<int>(comm.topology->neighbors.sources.size());
  outdegree = static_cast<int>(comm.topology->neighbors.destinations.size());
}

void dist_graph_neighbors(Communicator& comm, std::span<int> sources, int* sourceweights,
                          std::span<int> destinations, int* destweights) {
  if (const auto& weights = distributed_graph_of(comm).weights) {
    report_weights(weights->sources, sourceweights, sources.size());
    report_weights(weights->destinations, destweights, destinations.size());
  }
  copy_what_fits(comm.topology->neighbors.sources, sources);
  copy_what_fits(comm.topology->neighbors.destinations, destinations);
}

}  // namespace weft::api
