program with_mpi
  use mpi
  implicit none
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  integer :: length, ranks, error

  call MPI_Init(error)
  call MPI_Get_library_version(library, length, error)
  call MPI_Allreduce(1, ranks, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  print '(a4, 1x, i0)', library, ranks
  call MPI_Finalize(error)
end program
