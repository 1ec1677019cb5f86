#include <mpi.h>
#include <stdio.h>

int main(void) {
  char library[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  int ranks = 1;
  MPI_Init(NULL, NULL);
  MPI_Get_library_version(library, &length);
  MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("%.4s %d\n", library, ranks);
  MPI_Finalize();
  return 0;
}
