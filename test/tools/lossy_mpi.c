/* Preloaded into weft-bench, it makes the library quietly lose the last float of some transfers. */
#include <mpi.h>

int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  return PMPI_Send(data, type == MPI_FLOAT ? count - 1 : count, type, to, tag, comm);
}

int MPI_Sendrecv(const void* source, int count, MPI_Datatype type, int to, int tag, void* result,
                 int room, MPI_Datatype result_type, int from, int result_tag, MPI_Comm comm,
                 MPI_Status* status) {
  return PMPI_Sendrecv(source, type == MPI_FLOAT ? count - 1 : count, type, to, tag, result, room,
                       result_type, from, result_tag, comm, status);
}

/* This one loses all of a message. */
int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return PMPI_Isend(data, tag == 0 ? 0 : count, type, to, tag, comm, request);
}

/* This one works for a while, so that its results are stale rather than absent. */
int MPI_Allreduce(const void* source, void* result, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  static int calls = 0;
  const int loses = type == MPI_FLOAT && ++calls > 1;
  return PMPI_Allreduce(source, result, count - loses, type, op, comm);
}
