// Steps of an iterative solver. Every rank runs a kernel between its messages, so an MPI cannot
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

Case sendrecv_around_ring(const Job& job, int count) {
  const int next = (job.rank + 1) % job.size;
  const int previous = (job.rank + job.size - 1) % job.size;
  return {
      .variant = "sendrecv", .outputs = {data_of(previous, job.result, count)}, .round = [=, &job] {
        MPI_Sendrecv(job.source, count, MPI_FLOAT, next, 0, job.result, count, MPI_FLOAT, previous,
                     0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      }};
}

Case sum_of_all(const Job& job, int count) {
  return {
      .variant = "allreduce", .outputs = {sum_over(job, job.result, count)}, .round = [=, &job] {
        MPI_Allreduce(job.source, job.result, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      }};
}

// Shows what the program pays for any kernel that the MPI leaves running when its call returns.
std::vector<Case> call_and_synchronize(const Job& job) {
  std::vector<Case> cases;
  for (const auto make_case : {sendrecv_around_ring, sum_of_all}) {
    for (const std::size_t bytes : job.sizes) {
      const auto count = static_cast<int>(bytes / sizeof(float));
      Case& test = cases.emplace_back(make_case(job, count));
      test.bytes = bytes_of(count);
      test.rewrites = true;
      test.inputs = {data_of(job.rank, job.source, count)};
      test.round = [&job, call = test.round] {
        call();
        job.memory->synchronize();
      };
    }
  }
  return cases;
}

constexpr std::array solver_benchmarks{
    Benchmark{"step", "a kernel, two 16 KiB halos and a 4-byte allreduce", solver_step},
    Benchmark{"call_sync", "a kernel, one call, and cudaDeviceSynchronize at once",
              call_and_synchronize, 1, false},
    Benchmark{"start", "no calls; scripts/compare times the start and end of such a job",
              [](const Job& /*job*/) { return std::vector<Case>{}; }, 1, false},
};

}  // namespace

std::span<const Benchmark> application_benchmarks() {
  return solver_benchmarks;
}

}  // namespace weft::bench
