#include "footprint.hpp"

#include <mpi.h>

#include <fstream>
#include <stdexcept>
#include <string>

namespace weft::bench {

std::int64_t shared_bytes() {
  std::ifstream summary{"/proc/self/smaps_rollup"};
  std::int64_t kibibytes = 0;
  for (std::string word; summary >> word;) {
    if (word == "Pss_Shmem:" && summary >> kibibytes) {
      return kibibytes * 1024;
    }
  }
  throw std::runtime_error{"--memory needs /proc/self/smaps_rollup, as of Linux 5.3"};
}

Footprint footprint_since(std::int64_t own_bytes_before) {
  MPI_Barrier(MPI_COMM_WORLD);
  const std::int64_t own = shared_bytes() - own_bytes_before;
  std::int64_t total = 0;
  std::int64_t most = 0;
  int ranks = 0;
  MPI_Allreduce(&own, &total, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(&own, &most, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return {.mean_bytes = total / ranks, .most_bytes = most};
}

}  // namespace weft::bench
