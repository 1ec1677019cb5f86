// One rank's part of an iterative solver: a field, two halos and a residual.
#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>

#include "benchmark.hpp"

namespace weft::bench {

class Solver {
 public:
  static constexpr int halo = 4096;

  explicit Solver(const Job& job) : job_{job}, cells_{job.on_device ? device_cells : host_cells} {}

  Region field() const { return data_of(job_.rank, job_.source, cells_); }

  // All of a step's case but its round.
  Case case_without_round() const {
    return {.bytes = 2 * bytes_of(halo),
            .inputs = {field()},
            .outputs = {data_of(above(), from_above(), halo, last_row()),
                        data_of(below(), from_below(), halo), sum_over(job_, residual(), 1)}};
  }

  // With MPI's four functions, or with others that have their signatures.
  void communicate(MPI_Comm comm, auto irecv, auto isend, auto waitall, auto allreduce) const {
    std::array<MPI_Request, 4> requests;
    irecv(from_above(), halo, MPI_FLOAT, above(), downward_tag, comm, &requests[0]);
    irecv(from_below(), halo, MPI_FLOAT, below(), upward_tag, comm, &requests[1]);
    isend(job_.source + last_row(), halo, MPI_FLOAT, below(), downward_tag, comm, &requests[2]);
    isend(job_.source, halo, MPI_FLOAT, above(), upward_tag, comm, &requests[3]);
    waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
    allreduce(job_.source, residual(), 1, MPI_FLOAT, MPI_SUM, comm);
  }

 private:
  static constexpr int upward_tag = 0;
  static constexpr int downward_tag = 1;

  // Either field takes ten or twenty microseconds to write, so that communication stays visible.
  static constexpr std::size_t device_cells = std::size_t{1} << 22;
  static constexpr std::size_t host_cells = std::size_t{2} * halo;

  int above() const { return (job_.rank + job_.size - 1) % job_.size; }
  int below() const { return (job_.rank + 1) % job_.size; }
  std::size_t last_row() const { return cells_ - halo; }
  float* from_above() const { return job_.result; }
  float* from_below() const { return from_above() + halo; }
  float* residual() const { return from_below() + halo; }

  const Job& job_;
  std::size_t cells_;
};

}  // namespace weft::bench
