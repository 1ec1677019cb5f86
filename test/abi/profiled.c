/* A program that is its own profiling tool, and prints how many calls it saw. */
#include <mpi.h>
#include <stdio.h>

static int barriers;
static int sends;

int MPI_Barrier(MPI_Comm comm) {
  ++barriers;
  return PMPI_Barrier(comm);
}

int MPI_Send(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  ++sends;
  return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Pcontrol(1, "ignored");
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Rsend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  printf("%d barrier, %d sends\n", barriers, sends);
  return 0;
}
