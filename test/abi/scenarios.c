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

enum { freed_ints = 1 << 21 };

/* The gaps make a message take many exchanges between its two ranks. */
static MPI_Datatype every_other_int(void) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(freed_ints, 1, 2, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

/* Rank 0 sends only once rank 1 has nothing left to do but finalize. Tag 9 is never sent. */
static void free_requests_and_end(MPI_Comm comm, void (*end)(void)) {
  static int large[2 * freed_ints];
  static int small[2];
  MPI_Request requests[4] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 9, comm, &requests[3]);
  if (rank == 0) {
    large[0] = large[2 * freed_ints - 2] = small[0] = small[1] = 7;
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    MPI_Isend(large, 1, every_other_int(), 1, 1, comm, &requests[0]);
    MPI_Issend(&small[0], 1, MPI_INT, 1, 2, comm, &requests[1]);
    MPI_Send(&small[1], 1, MPI_INT, 1, 3, comm);
  } else if (rank == 1) {
    MPI_Irecv(large, 1, every_other_int(), 0, 1, comm, &requests[0]);
    MPI_Irecv(&small[0], 1, MPI_INT, MPI_ANY_SOURCE, 2, comm, &requests[1]);
    MPI_Isendrecv(NULL, 0, MPI_INT, 0, 0, &small[1], 1, MPI_INT, 0, 3, comm, &requests[2]);
  }
  for (int index = 0; index < 4; ++index) {
    if (requests[index] != MPI_REQUEST_NULL) {
      MPI_Request_free(&requests[index]);
    }
  }
  if (comm != MPI_COMM_WORLD) {
    MPI_Comm_free(&comm);
  }
  end();
  if (rank == 1) {
    printf("%d %d %d %d\n", large[0], large[2 * freed_ints - 2], small[0], small[1]);
  }
}

static void freed_receives(void) {
  MPI_Init(NULL, NULL);
  free_requests_and_end(MPI_COMM_WORLD, finalize);
}

static MPI_Session open_session = MPI_SESSION_NULL;

static void end_session(void) {
  MPI_Session_finalize(&open_session);
}

static void freed_receives_beside_session(void) {
  MPI_Init(NULL, NULL);
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &open_session);
  free_requests_and_end(MPI_COMM_WORLD, finalize);
  end_session();
}

static MPI_Comm world_of_new_session(void) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &open_session);
  MPI_Group_from_session_pset(open_session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "freed", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&group);
  return comm;
}

static void freed_receives_of_session(void) {
  free_requests_and_end(world_of_new_session(), end_session);
}

/* Rank 0 ends its session before MPI_Finalize, and the source of its freed receive after. */
static void freed_receive_of_earlier_session(void) {
  int rank = 0;
  int value = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm comm = world_of_new_session();
  MPI_Comm_rank(comm, &rank);
  if (rank == 0) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&value, 1, MPI_INT, 1, 0, comm, &request);
    MPI_Request_free(&request);
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    end_session();
    MPI_Finalize();
    printf("%d\n", value);
  } else {
    value = 7;
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_INT, 0, 0, comm);
    MPI_Finalize();
    end_session();
  }
}

/* Rank 0 finalizes with its port open. */
static void connect_to_finalizing_rank(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  int rank = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port);
  }
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (rank == 1) {
    MPI_Comm joined = MPI_COMM_NULL;
    int class = MPI_SUCCESS;
    MPI_Error_class(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &joined), &class);
    puts(class == MPI_ERR_PORT ? "closed" : "open");
  }
  MPI_Finalize();
}

/* A search through all the others for each key would take far longer than the test allows. */
enum { many_keys = 300000 };

static void many_attributes(void) {
  static int keys[many_keys];
  MPI_Comm copy = MPI_COMM_NULL;
  int kept = 0;
  MPI_Init(NULL, NULL);
  for (int index = 0; index < many_keys; ++index) {
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[index], NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keys[index], &keys[index]);
  }
  MPI_Comm_dup(MPI_COMM_SELF, &copy);
  for (int index = 0; index < many_keys; ++index) {
    int* value = NULL;
    int found = 0;
    MPI_Comm_get_attr(copy, keys[index], &value, &found);
    MPI_Comm_delete_attr(copy, keys[index]);
    kept += found && value == &keys[index];
  }
  MPI_Finalize();
  printf("%d\n", kept);
}

static void many_info_keys(void) {
  MPI_Info info = MPI_INFO_NULL;
  char key[MPI_MAX_INFO_KEY];
  int in_order = 0;
  MPI_Info_create(&info);
  for (int index = 0; index < many_keys; ++index) {
    snprintf(key, sizeof key, "%d", index);
    MPI_Info_set(info, key, "value");
  }
  for (int index = 0; index < many_keys; ++index) {
    MPI_Info_get_nthkey(info, 0, key);
    MPI_Info_delete(info, key);
    in_order += strtol(key, NULL, 10) == index;
  }
  MPI_Info_free(&info);
  printf("%d\n", in_order);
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
      {"freed_receives", freed_receives},
      {"freed_receives_beside_session", freed_receives_beside_session},
      {"freed_receives_of_session", freed_receives_of_session},
      {"freed_receive_of_earlier_session", freed_receive_of_earlier_session},
      {"connect_to_finalizing_rank", connect_to_finalizing_rank},
      {"many_attributes", many_attributes},
      {"many_info_keys", many_info_keys},
  };
  for (size_t index = 0; argc == 2 && index < sizeof scenarios / sizeof *scenarios; ++index) {
    if (strcmp(argv[1], scenarios[index].name) == 0) {
      scenarios[index].run();
      return EXIT_SUCCESS;
    }
  }
  return EXIT_FAILURE;
}
