// One step of an iterative solver. Every rank runs a kernel between its messages, so an MPI cannot
// win by keeping one process resident on a shared GPU, as it can in a ping-pong.
#include <mpi.h>

#include <array>

#include "benchmark.hpp"

namespace weft::bench {
namespace {

constexpr int halo = 4096;
constexpr int upward_tag = 0;
constexpr int downward_tag = 1;

// Either field takes ten or twenty microseconds to write, so that communication stays visible.
constexpr std::size_t device_cells = std::size_t{1} << 22;
constexpr std::size_t host_cells = std::size_t{2} * halo;

std::vector<Case> solver_step(const Job& job) {
  const std::size_t cells = job.on_device ? device_cells : host_cells;
  const std::size_t last_row = cells - halo;
  const int above = (job.rank + job.size - 1) % job.size;
  const int below = (job.rank + 1) % job.size;
  float* const field = job.source;
  float* const from_above = job.result;
  float* const from_below = from_above + halo;
  float* const residual = from_below + halo;

  const auto communicate = [=] {
    std::array<MPI_Request, 4> requests;
    MPI_Irecv(from_above, halo, MPI_FLOAT, above, downward_tag, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(from_below, halo, MPI_FLOAT, below, upward_tag, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(field + last_row, halo, MPI_FLOAT, below, downward_tag, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(field, halo, MPI_FLOAT, above, upward_tag, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
    MPI_Allreduce(field, residual, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  };
  return {{.bytes = 2 * bytes_of(halo),
           .rewrites = true,
           .inputs = {data_of(job.rank, field, cells)},
           .outputs = {data_of(above, from_above, halo, last_row), data_of(below, from_below, halo),
                       sum_over(job, residual, 1)},
           .round = communicate}};
}

constexpr std::array solver_benchmarks{
    Benchmark{"step", "a kernel, two 16 KiB halos and a 4-byte allreduce", solver_step},
    Benchmark{"start", "no calls; scripts/compare times the start and end of such a job",
              [](const Job& /*job*/) { return std::vector<Case>{}; }, 1, false},
};

}  // namespace

std::span<const Benchmark> application_benchmarks() {
  return solver_benchmarks;
}

}  // namespace weft::bench
