      program with_mpif_h
      implicit none
      include 'mpif.h'
      character(MPI_MAX_LIBRARY_VERSION_STRING) library
      integer length, ranks, error
      ranks = 1
      call MPI_Init(error)
      call MPI_Get_library_version(library, length, error)
c     Buffers of two types, which the compiler refuses without a flag.
      call MPI_Bcast(library, 4, MPI_CHARACTER, 0, MPI_COMM_WORLD,
     &               error)
      call MPI_Bcast(ranks, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
      call MPI_Allreduce(MPI_IN_PLACE, ranks, 1, MPI_INTEGER, MPI_SUM,
     &                   MPI_COMM_WORLD, error)
      print '(a4, 1x, i0)', library, ranks
      call MPI_Finalize(error)
      end
