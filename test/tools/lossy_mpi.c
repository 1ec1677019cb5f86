/* Preloaded into weft-bench, it makes the library quietly lose the last float of some transfers. */
#include <mpi.h>

int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  return PMPI_Send(data, type == MPI_FLOAT ? count - 1 : count, type, to, tag, comm);
}

/* This one works for a while, so that its results are stale rather than absent. */
int MPI_Allreduce(const void* source, void* result, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  static int calls = 0;
  const int loses = type == MPI_FLOAT && ++calls > 1;
  return PMPI_Allreduce(source, result, count - loses, type, op, comm);
}
