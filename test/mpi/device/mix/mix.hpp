// A seeded random mix of what a GPU program does with MPI and CUDA, one step at a time.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/immovable.hpp"
#include "mpi/device/mix/buffers.hpp"
#include "mpi/device/mix/random.hpp"
#include "support/mpi.hpp"
#include "support/slow_kernel_module.hpp"

namespace weft::test::mix {

// How much a step does. It repeats the same calls on the same buffers, with new data in each round.
struct Load {
  int operations;
  std::size_t least_bytes;
  std::size_t most_bytes;
  int rounds;

  std::size_t random_bytes(Random& random) const { return random.size(least_bytes, most_bytes); }
};

// What the steps share. All ranks make one together.
class Mix : base::Immovable {
 public:
  explicit Mix(std::uint64_t seed);
  ~Mix();

  // Chooses the kinds of memory for the step, and may free some.
  void begin_step();

  // Makes the slice hold what it is expected to, by a copy or by a kernel.
  void write(const Slice& slice);

  // What a program may do between any two MPI calls: nothing, a launch, a free, or a wait for the
  // whole device.
  void use_cuda();

  // Completes the requests, in one of MPI's ways, and gives their statuses.
  std::vector<MPI_Status> complete(std::vector<MPI_Request>& requests);

  // Checks all memory for the last time.
  void finish();

  // All ranks draw the same numbers from `shared`, and so agree on a step without talking.
  Random shared;
  Random own;
  Buffers buffers;
  // This rank's own of each, for collectives: all ranks, all in reverse, and two ways to split
  // them.
  std::vector<MPI_Comm> communicators;

 private:
  OnDevice device_;
  SlowKernel kernel_;
  CUstream writing_stream_ = nullptr;
  // Its kernels count themselves in `counter_`, and no step waits for them.
  CUstream background_stream_ = nullptr;
  Memory counter_;
  std::uint32_t background_kernels_ = 0;
};

// Each is one step, on all ranks, and ends with its data checked.
void exchange_messages(Mix& mix, const Load& load);
void run_collectives(Mix& mix, const Load& load);
void access_window(Mix& mix, const Load& load);

// Calls that follow each other at once, each on the result of the one before.
void chain_calls(Mix& mix, const Load& load);

inline void free_persistent(std::vector<MPI_Request>& requests) {
  for (MPI_Request& request : requests) {
    if (request != MPI_REQUEST_NULL) {
      MPI_Request_free(&request);
    }
  }
}

}  // namespace weft::test::mix
