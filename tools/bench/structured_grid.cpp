// The halo exchanges of a stencil code. Each rank has a block of 128^3 floats in a periodic grid of
// ranks, and a kernel rewrites what it sends in every round.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <memory>

#include "benchmark.hpp"
#include "committed_type.hpp"
#include "forms.hpp"
#include "messages.hpp"

namespace weft::bench {
namespace {

constexpr int axes = 3;
constexpr int block_edge = 128;

using Triple = std::array<int, axes>;

// A step of -1, 0 or 1 along each axis. What a rank sends in a direction goes to `to`, and what
// travels in that direction to the rank comes from `from`.
struct Direction {
  Triple step;
  int to;
  int from;
};

int rank_at(const Job& job, const Triple& step, int sign) {
  Triple grid{};
  MPI_Dims_create(job.size, axes, grid.data());
  int rank = 0;
  int stride = 1;
  for (int axis = axes - 1; axis >= 0; --axis) {
    const int own = job.rank / stride % grid[axis];
    rank += (own + sign * step[axis] + grid[axis]) % grid[axis] * stride;
    stride *= grid[axis];
  }
  return rank;
}

// Those that move along at most so many axes: 1 gives the 6 faces, and 3 all 26 neighbours.
std::vector<Direction> directions(const Job& job, int most_axes) {
  std::vector<Direction> found;
  for (int code = 0; code < 3 * 3 * 3; ++code) {
    const Triple step{code / 9 - 1, code / 3 % 3 - 1, code % 3 - 1};
    const auto moving = axes - std::count(step.begin(), step.end(), 0);
    if (moving > 0 && moving <= most_axes) {
      found.push_back({step, rank_at(job, step, 1), rank_at(job, step, -1)});
    }
  }
  return found;
}

// The cells along each axis of the face, edge or corner that lies in a direction.
Triple halo_shape(const Direction& direction) {
  Triple shape{};
  for (int axis = 0; axis < axes; ++axis) {
    shape[axis] = direction.step[axis] == 0 ? block_edge : 1;
  }
  return shape;
}

// The program has packed its halos one after another, and receives them likewise.
struct PackedHalos {
  std::vector<int> destinations;
  std::vector<int> sources;
  Blocks blocks;

  void add(const Direction& direction, int count) {
    destinations.push_back(direction.to);
    sources.push_back(direction.from);
    blocks.add(count);
  }

  int size() const { return static_cast<int>(sources.size()); }
};

PackedHalos all_halos(const Job& job) {
  PackedHalos halos;
  for (const Direction& direction : directions(job, axes)) {
    const Triple shape = halo_shape(direction);
    halos.add(direction, shape[0] * shape[1] * shape[2]);
  }
  return halos;
}

Case packed_case(const Job& job, const PackedHalos& halos, const char* variant) {
  Case test{.variant = variant,
            .bytes = bytes_of(halos.blocks.total),
            .rewrites = true,
            .inputs = {data_of(job.rank, job.source, halos.blocks.total)}};
  for (int index = 0; index < halos.size(); ++index) {
    const int start = halos.blocks.starts[index];
    test.outputs.push_back(
        data_of(halos.sources[index], job.result + start, halos.blocks.counts[index], start));
  }
  return test;
}

Messages messages_of(const Job& job, const PackedHalos& halos) {
  Messages messages;
  for (int index = 0; index < halos.size(); ++index) {
    const int start = halos.blocks.starts[index];
    const int count = halos.blocks.counts[index];
    messages.receives.push_back({job.result + start, count, halos.sources[index], index});
    messages.sends.push_back({job.source + start, count, halos.destinations[index], index});
  }
  return messages;
}

// Edges between the same two ranks match in the order in which both list them.
struct HaloGraph {
  explicit HaloGraph(const PackedHalos& halos) : blocks{halos.blocks} {
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, halos.size(), halos.sources.data(),
                                   MPI_UNWEIGHTED, halos.size(), halos.destinations.data(),
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
  }

  HaloGraph(const HaloGraph&) = delete;
  HaloGraph& operator=(const HaloGraph&) = delete;

  ~HaloGraph() {
    if (can_count_on_other_ranks()) {
      MPI_Comm_free(&comm);
    }
  }

  Blocks blocks;
  MPI_Comm comm = MPI_COMM_NULL;
};

Collective neighbor_alltoallv(const Job& job, const PackedHalos& halos) {
  const auto graph = std::make_shared<HaloGraph>(halos);
  const int* const counts = graph->blocks.counts.data();
  const int* const starts = graph->blocks.starts.data();
  return {packed_case(job, halos, "neighbor"),
          call_of(BENCH_FORMS(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv), job.source, counts,
                  starts, MPI_FLOAT, job.result, counts, starts, MPI_FLOAT, graph->comm),
          graph};
}

std::vector<Case> halo_exchange(const Job& job) {
  const PackedHalos halos = all_halos(job);
  Case nonblocking = packed_case(job, halos, "isend");
  nonblocking.round = nonblocking_round(messages_of(job, halos));
  Case persistent = packed_case(job, halos, "persistent");
  persistent.round = persistent_round(messages_of(job, halos));
  std::vector<Case> cases = in_each_form(job, {neighbor_alltoallv(job, halos)});
  cases.insert(cases.begin(), {nonblocking, persistent});
  return cases;
}

// The least that any exchange can take: the kernel of `halo`, and a barrier.
std::vector<Case> kernel_and_barrier(const Job& job) {
  return {{.rewrites = true,
           .inputs = {data_of(job.rank, job.source, all_halos(job).blocks.total)},
           .round = [] { MPI_Barrier(MPI_COMM_WORLD); }}};
}

// Always inside an epoch of fences.
class FencedWindow {
 public:
  FencedWindow(float* memory, std::size_t count) {
    MPI_Win_create(memory, static_cast<MPI_Aint>(bytes_of(count)), sizeof(float), MPI_INFO_NULL,
                   MPI_COMM_WORLD, &handle_);
    fence();
  }

  FencedWindow(const FencedWindow&) = delete;
  FencedWindow& operator=(const FencedWindow&) = delete;

  ~FencedWindow() {
    if (can_count_on_other_ranks()) {
      MPI_Win_fence(MPI_MODE_NOSUCCEED, handle_);
      MPI_Win_free(&handle_);
    }
  }

  MPI_Win handle() const { return handle_; }
  void fence() const { MPI_Win_fence(0, handle_); }

 private:
  MPI_Win handle_ = MPI_WIN_NULL;
};

std::vector<Case> halo_puts(const Job& job) {
  constexpr int count = 4096;
  PackedHalos faces;
  for (const Direction& direction : directions(job, 1)) {
    faces.add(direction, count);
  }
  const auto window = std::make_shared<FencedWindow>(job.result, faces.blocks.total);
  Case test = packed_case(job, faces, "");
  test.round = [&job, faces, window] {
    for (int index = 0; index < faces.size(); ++index) {
      const int start = faces.blocks.starts[index];
      MPI_Put(job.source + start, count, MPI_FLOAT, faces.destinations[index], start, count,
              MPI_FLOAT, window->handle());
    }
    window->fence();
  };
  test.around_check = [window] { window->fence(); };
  return {test};
}

// The block lies in an array with a layer of ghost cells around it.
constexpr int padded_edge = block_edge + 2;
constexpr int padded_cells = padded_edge * padded_edge * padded_edge;

int cell_at(const Triple& place) {
  return (place[0] * padded_edge + place[1]) * padded_edge + place[2];
}

struct Subarray {
  Triple start;
  Triple shape;

  MPI_Datatype make_type() const {
    constexpr Triple whole{padded_edge, padded_edge, padded_edge};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_subarray(axes, whole.data(), shape.data(), start.data(), MPI_ORDER_C, MPI_FLOAT,
                             &type);
    return type;
  }

  std::vector<int> cells() const {
    std::vector<int> found;
    for (int plane = 0; plane < shape[0]; ++plane) {
      for (int row = 0; row < shape[1]; ++row) {
        for (int column = 0; column < shape[2]; ++column) {
          found.push_back(cell_at(start) + cell_at({plane, row, column}));
        }
      }
    }
    return found;
  }
};

// The block's outermost cells in a direction.
Subarray boundary_face(const Direction& direction) {
  Subarray face{.shape = halo_shape(direction)};
  for (int axis = 0; axis < axes; ++axis) {
    face.start[axis] = direction.step[axis] > 0 ? block_edge : 1;
  }
  return face;
}

// The ghost cells in which a neighbour's boundary face arrives.
Subarray ghost_face(const Direction& direction) {
  Subarray face = boundary_face(direction);
  for (int axis = 0; axis < axes; ++axis) {
    face.start[axis] -= direction.step[axis] * block_edge;
  }
  return face;
}

// The kernel writes only the cells that are sent, so that it costs what that of `halo` does.
std::vector<Case> halo_subarrays(const Job& job) {
  Case test{.rewrites = true};
  Messages messages;
  std::vector<int> sent_cells;
  std::vector<int> used_cells;
  const auto message_of = [&](const Subarray& face, int peer, int tag) {
    const auto type = std::make_shared<CommittedType>(face.make_type());
    test.resources.push_back(type);
    const std::vector<int> cells = face.cells();
    used_cells.insert(used_cells.end(), cells.begin(), cells.end());
    return Message{job.source, 1, peer, tag, type->handle()};
  };
  for (const Direction& direction : directions(job, 1)) {
    const int tag = static_cast<int>(messages.sends.size());
    const Subarray boundary = boundary_face(direction);
    const Subarray ghosts = ghost_face(direction);
    messages.sends.push_back(message_of(boundary, direction.to, tag));
    messages.receives.push_back(message_of(ghosts, direction.from, tag));
    const std::vector<int> cells = boundary.cells();
    sent_cells.insert(sent_cells.end(), cells.begin(), cells.end());
    // A negative one wraps around, and so does the index that it is added to.
    const std::size_t shift = cell_at(boundary.start) - cell_at(ghosts.start);
    test.outputs.push_back(scattered(job, test, job.source, ghosts.cells(),
                                     {.first_rank = direction.from, .first_index = shift}));
  }
  test.bytes = bytes_of(sent_cells.size());
  test.inputs = {scattered(job, test, job.source, sent_cells, {.first_rank = job.rank})};
  test.outputs.push_back(
      scattered(job, test, job.source, other_cells(used_cells, padded_cells), poison));
  test.round = nonblocking_round(messages);
  return {test};
}

constexpr std::array all_structured_grid_benchmarks{
    Benchmark{"halo", "a kernel, and 26 packed halos of a block of 128^3 floats", halo_exchange, 1,
              false},
    Benchmark{"halo_subarray", "a kernel, and the block's six faces as subarray types",
              halo_subarrays, 1, false},
    Benchmark{"halo_put", "a kernel, six puts of 16 KiB and a fence", halo_puts, 1, false},
    Benchmark{"kernel_barrier", "a kernel and a barrier: the floor of the three above",
              kernel_and_barrier, 1, false},
};

}  // namespace

std::span<const Benchmark> structured_grid_benchmarks() {
  return all_structured_grid_benchmarks;
}

}  // namespace weft::bench
