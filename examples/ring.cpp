// Passes device buffers around a ring. Each rank adds to a buffer with a kernel, then sends it on.
//   nvcc -x cu -ccbin mpicxx ring.cpp -o ring && mpirun -n 4 ./ring
#include <mpi.h>

#include <cstdio>
#include <numeric>
#include <utility>
#include <vector>

#include "place.hpp"

namespace example {
namespace {

constexpr int count = 1 << 18;

struct Add {
  float* values;
  float amount;

  HOST_DEVICE void operator()(std::size_t index) const { values[index] += amount; }
};

std::vector<float> counting_from(int first) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), static_cast<float>(first));
  return values;
}

bool pass_around() {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;

  const Place place;
  Place::Array held = place.upload(counting_from(rank));
  Place::Array arriving = place.upload(std::vector<float>(count));
  for (int hop = 0; hop < size; ++hop) {
    place.for_each(count, Add{held.get(), static_cast<float>(rank + 1)});
    MPI_Sendrecv(held.get(), count, MPI_FLOAT, next, 0, arriving.get(), count, MPI_FLOAT, previous,
                 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::swap(held, arriving);
  }

  // Each buffer is back at its first rank, with 1 + 2 + ... + size added.
  const std::vector<float> expected = counting_from(rank + size * (size + 1) / 2);
  int right = place.download(held.get(), count) == expected ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (rank == 0) {
    std::printf("Ring of %d in %s: the buffers came back %s\n", size, place.name(),
                right == 1 ? "right" : "WRONG");
  }
  return right == 1;
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const bool right = example::pass_around();
  MPI_Finalize();
  return right ? 0 : 1;
}
