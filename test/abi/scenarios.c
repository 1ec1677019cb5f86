/* Programs that begin or end in a particular way, chosen by the first argument. It uses only the
 * standard ABI, so that it can also be built against another MPI. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int world_rank(void) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

static void tour(void) {
  static char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(version, &length);
  MPI_Init(NULL, NULL);

  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const int rank = world_rank();
  const double outgoing[2] = {rank + 1.0, rank + 1.0};
  double incoming[3] = {0};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;
  MPI_Irecv(incoming, 3, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
  MPI_Send(outgoing, 2, MPI_DOUBLE, 1 - rank, 7, comm);
  MPI_Wait(&request, &status);
  MPI_Get_count(&status, MPI_DOUBLE, &length);
  MPI_Allreduce(MPI_IN_PLACE, incoming, 1, MPI_DOUBLE, MPI_SUM, comm);
  if (rank == 0) {
    printf("%.4s: %d values with tag %d from %d, sum %g\n", version, length, status.MPI_TAG,
           status.MPI_SOURCE, incoming[0]);
  }
  MPI_Comm_free(&comm);
  MPI_Finalize();
}

static void truncation(void) {
  char data[8] = {0};
  MPI_Init(NULL, NULL);
  if (world_rank() == 0) {
    MPI_Send(data, 8, MPI_CHAR, 1, 7, MPI_COMM_WORLD);
  } else {
    MPI_Recv(data, 4, MPI_CHAR, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
}

static void abort_one(void) {
  MPI_Init(NULL, NULL);
  if (world_rank() == 1) {
    MPI_Abort(MPI_COMM_WORLD, 42);
  }
  MPI_Finalize();
}

static void too_early(void) {
  world_rank();
}

static void too_late(void) {
  MPI_Init(NULL, NULL);
  MPI_Finalize();
  world_rank();
}

static void finalize(void) {
  MPI_Finalize();
}

static void finalize_at_exit(void) {
  atexit(finalize);
  MPI_Init(NULL, NULL);
}

static void skip_exit_handlers(void) {
  MPI_Init(NULL, NULL);
  MPI_Finalize();
  _exit(0);
}

/* The sender wipes its buffer as soon as MPI_Finalize has returned. */
static void buffered_at_end(void) {
  enum { bytes = 1 << 20 };
  static char attached[bytes + MPI_BSEND_OVERHEAD];
  static char data[bytes];
  MPI_Init(NULL, NULL);
  if (world_rank() == 0) {
    memset(data, 'x', bytes);
    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Bsend(data, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(data, bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("%c%c\n", data[0], data[bytes - 1]);
  }
  MPI_Finalize();
  memset(attached, 0, sizeof attached);
}

static void session_only(void) {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  int size = 0;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Group_size(group, &size);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
  printf("%d\n", size);
}

static void session_after_world(void) {
  MPI_Init(NULL, NULL);
  MPI_Finalize();
  session_only();
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } scenarios[] = {
      {"tour", tour},
      {"truncation", truncation},
      {"abort_one", abort_one},
      {"too_early", too_early},
      {"too_late", too_late},
      {"finalize_at_exit", finalize_at_exit},
      {"skip_exit_handlers", skip_exit_handlers},
      {"buffered_at_end", buffered_at_end},
      {"session_only", session_only},
      {"session_after_world", session_after_world},
  };
  for (size_t index = 0; argc == 2 && index < sizeof scenarios / sizeof *scenarios; ++index) {
    if (strcmp(argv[1], scenarios[index].name) == 0) {
      scenarios[index].run();
      return EXIT_SUCCESS;
    }
  }
  return EXIT_FAILURE;
}
