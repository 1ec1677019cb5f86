#include <mpi.h>

#include <cstdio>

int main() {
  char library[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Init(nullptr, nullptr);
  MPI_Get_library_version(library, &length);
  const int one = 1;
  int ranks = 0;
  MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  std::printf("%.4s %d\n", library, ranks);
  MPI_Finalize();
}
