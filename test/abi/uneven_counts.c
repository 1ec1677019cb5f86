/* Usage: uneven_counts COLLECTIVE COUNT_OF_RANK_0 COUNT_OF_THE_OTHERS [late]
 *
 * Errors return. Each rank prints "right" or its error, and then checks that the communicator is
 * still of use. Rank 0 is the root. With `late`, rank 1 keeps the others waiting for so long that
 * they compare their counts. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { room = 1 << 20 };

static int given[room];
static int taken[room];

static int run(const char* collective, int rank, int count) {
  MPI_Comm world = MPI_COMM_WORLD;
  int* data = rank == 0 ? given : taken;
  if (strcmp(collective, "bcast") == 0) {
    return MPI_Bcast(data, count, MPI_INT, 0, world);
  }
  if (strcmp(collective, "ibcast") == 0) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibcast(data, count, MPI_INT, 0, world, &request);
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  if (strcmp(collective, "gather") == 0) {
    return MPI_Gather(given, count, MPI_INT, taken, count, MPI_INT, 0, world);
  }
  if (strcmp(collective, "scatter") == 0) {
    return MPI_Scatter(given, count, MPI_INT, taken, count, MPI_INT, 0, world);
  }
  if (strcmp(collective, "allgather") == 0) {
    return MPI_Allgather(given, count, MPI_INT, taken, count, MPI_INT, world);
  }
  if (strcmp(collective, "alltoall") == 0) {
    return MPI_Alltoall(given, 1, MPI_INT, taken, count, MPI_INT, world);
  }
  if (strcmp(collective, "reduce") == 0) {
    return MPI_Reduce(given, taken, count, MPI_INT, MPI_MAX, 0, world);
  }
  return MPI_Allreduce(given, taken, count, MPI_INT, MPI_MAX, world);
}

int main(int argc, char** argv) {
  int rank = 0;
  if (argc < 4) {
    return EXIT_FAILURE;
  }
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int index = 0; index < room; ++index) {
    given[index] = index + 1;
  }
  if (argc > 4 && rank == 1) {
    sleep(4);
  }
  const int first = (int)strtol(argv[2], NULL, 10);
  const int code = run(argv[1], rank, rank == 0 ? first : (int)strtol(argv[3], NULL, 10));

  char text[MPI_MAX_ERROR_STRING] = "right";
  int length = 0;
  if (code != MPI_SUCCESS) {
    MPI_Error_string(code, text, &length);
  } else if (strstr(argv[1], "bcast") != NULL && rank != 0 &&
             memcmp(given, taken, first * sizeof(int)) != 0) {
    strcpy(text, "wrong");
  }
  puts(text);

  int value = rank == 0 ? 42 : 0;
  MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return value == 42 ? EXIT_SUCCESS : EXIT_FAILURE;
}
