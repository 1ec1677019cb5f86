// Whether a large nonblocking message advances while both ranks compute. A row's time is that spent
// in MPI: it falls to the cost of the calls if the message is hidden, and is that of overlap/none
// if it moves only in the wait.
#include <mpi.h>

#include <array>
#include <chrono>
#include <memory>

#include "benchmark.hpp"

namespace weft::bench {
namespace {

using OverlapClock = std::chrono::steady_clock;

constexpr std::size_t least_overlap_bytes = std::size_t{1} << 20;

// Long enough for 64 MiB between host buffers, and for gigabytes between GPUs.
constexpr std::chrono::milliseconds computing_time{10};

void keep_core_busy() {
  for (const auto end = OverlapClock::now() + computing_time; OverlapClock::now() < end;) {
  }
}

void keep_gpu_busy() {
  run_long_kernel(computing_time);
}

struct Computation {
  const char* name;
  void (*run)();
  bool needs_gpu = false;
};

constexpr std::array computations{
    Computation{"none", [] {}},
    Computation{"host", keep_core_busy},
    Computation{"kernel", keep_gpu_busy, true},
};

// From the first rank to the last. The barrier comes before the message is posted, so that no call
// helps it along.
Case overlapped_message(const Job& job, int count, const Computation& computation) {
  const int last = job.size - 1;
  const auto computing = std::make_shared<double>();
  Case test{.variant = computation.name, .bytes = bytes_of(count), .uncounted_seconds = computing};
  if (job.rank == 0) {
    test.inputs = {data_of(0, job.source, count)};
  } else if (job.rank == last) {
    test.outputs = {data_of(0, job.result, count)};
  }
  const auto uncounted = [computing](auto work) {
    const OverlapClock::time_point start = OverlapClock::now();
    work();
    *computing += std::chrono::duration<double>{OverlapClock::now() - start}.count();
  };
  test.round = [=, &job] {
    uncounted([] { MPI_Barrier(MPI_COMM_WORLD); });
    MPI_Request request = MPI_REQUEST_NULL;
    if (job.rank == 0) {
      MPI_Isend(job.source, count, MPI_FLOAT, last, 0, MPI_COMM_WORLD, &request);
    } else if (job.rank == last) {
      MPI_Irecv(job.result, count, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, &request);
    } else {
      return;
    }
    uncounted(computation.run);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  };
  return test;
}

std::vector<Case> overlap(const Job& job) {
  std::vector<Case> cases;
  for (const Computation& computation : computations) {
    for (const std::size_t bytes : job.sizes) {
      if (bytes >= least_overlap_bytes && (job.on_device || !computation.needs_gpu)) {
        const auto count = static_cast<int>(bytes / sizeof(float));
        cases.push_back(overlapped_message(job, count, computation));
      }
    }
  }
  return cases;
}

constexpr std::array all_overlap_benchmarks{
    Benchmark{"overlap", "time in MPI for a message of 1 MiB or more, beside 10 ms of computing",
              overlap, 2, false},
};

}  // namespace

std::span<const Benchmark> overlap_benchmarks() {
  return all_overlap_benchmarks;
}

}  // namespace weft::bench
