// One step of an iterative solver. Every rank runs a kernel between its messages, so an MPI cannot
// win by keeping one process resident on a shared GPU, as it can in a ping-pong.
#include <mpi.h>

#include <array>

#include "benchmark.hpp"
#include "solver.hpp"

namespace weft::bench {
namespace {

std::vector<Case> solver_step(const Job& job) {
  const Solver solver{job};
  Case step = solver.case_without_round();
  step.rewrites = true;
  step.round = [solver] {
    solver.communicate(MPI_COMM_WORLD, MPI_Irecv, MPI_Isend, MPI_Waitall, MPI_Allreduce);
  };
  return {step};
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
