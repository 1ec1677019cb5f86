! An optimising compiler must not keep a buffer in a register while MPI changes it. Few programs
! declare theirs ASYNCHRONOUS, so these do not.
program optimised_test
  use mpi_f08, only: MPI_Init, MPI_Finalize
  call MPI_Init()
  call receive_with_mpi()
  call receive_with_mpi_f08()
  call receive_at_an_address()
  call MPI_Finalize()
end program

subroutine receive_with_mpi()
  use mpi
  implicit none
  integer :: got, before, request, ierror
  got = 0
  call MPI_Irecv(got, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request, ierror)
  before = got
  call MPI_Send(5, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, ierror)
  call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
  call check(got - before == 5, 'a nonblocking receive with mpi')
end subroutine

subroutine receive_with_mpi_f08()
  use mpi_f08
  implicit none
  type(MPI_Request) :: request
  integer :: got, before
  got = 0
  call MPI_Irecv(got, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
  before = got
  call MPI_Send(5, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(got - before == 5, 'a nonblocking receive with mpi_f08')
end subroutine

subroutine receive_at_an_address()
  use mpi
  implicit none
  integer(kind=MPI_ADDRESS_KIND) :: address(1)
  integer :: got, located, ierror
  call MPI_Get_address(got, address(1), ierror)
  call MPI_Type_create_hindexed_block(1, 1, address, MPI_INTEGER, located, ierror)
  call MPI_Type_commit(located, ierror)
  got = 0
  call MPI_Sendrecv(5, 1, MPI_INTEGER, 0, 0, MPI_BOTTOM, 1, located, 0, 0, MPI_COMM_SELF, &
                    MPI_STATUS_IGNORE, ierror)
  call check(got == 5, 'a receive into MPI_BOTTOM')
  call MPI_F_sync_reg(got)
end subroutine
