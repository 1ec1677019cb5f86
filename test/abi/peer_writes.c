/* Has other ranks write memory that is uninitialised, in every way, and then branches on all of it.
 * With an argument it also branches on an element that nobody has written. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { count = 1 << 15, bytes = count * sizeof(int) };

static int ones[2 * count];

static int* fresh(void) {
  return malloc(bytes);
}

static void expect(int* data, int value) {
  for (int index = 0; index < count; ++index) {
    if (data[index] != value) {
      MPI_Abort(MPI_COMM_WORLD, 2);
    }
  }
  free(data);
}

static void messages(int other) {
  int* data = fresh();
  MPI_Sendrecv(ones, count, MPI_INT, other, 0, data, count, MPI_INT, other, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  expect(data, 1);

  /* As the padding of a struct does, this leaves uninitialised. */
  data = fresh();
  MPI_Sendrecv_replace(data, count, MPI_INT, other, 0, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  free(data);
}

static void collectives(int rank) {
  int* data = fresh();
  MPI_Bcast(rank == 0 ? ones : data, count, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Bcast(rank == 1 ? ones : data, count, MPI_INT, 1, MPI_COMM_WORLD);
  expect(data, 1);

  data = fresh();
  MPI_Allreduce(ones, data, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  expect(data, 2);
}

static void windows(int other, int reads_too_much) {
  int* target = malloc(bytes + sizeof(int));
  int* data = fresh();
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(target, bytes + sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_fence(0, win);
  MPI_Put(ones, count, MPI_INT, other, 0, count, MPI_INT, win);
  MPI_Win_fence(0, win);
  MPI_Accumulate(ones, count, MPI_INT, other, 0, count, MPI_INT, MPI_SUM, win);
  MPI_Win_fence(0, win);
  MPI_Get(data, count, MPI_INT, other, 0, count, MPI_INT, win);
  MPI_Win_fence(0, win);
  MPI_Win_free(&win);
  if (reads_too_much && target[count] == 1) {
    puts("one");
  }
  expect(data, 2);
  expect(target, 2);
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int index = 0; index < 2 * count; ++index) {
    ones[index] = 1;
  }
  messages(1 - rank);
  collectives(rank);
  windows(1 - rank, argc > 1);
  return MPI_Finalize();
}
