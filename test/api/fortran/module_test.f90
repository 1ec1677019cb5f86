! The mpi module, and each kind of argument that needs converting. It also spawns itself.
program module_test
  use mpi
  implicit none
  integer :: rank, ranks, parent, provided, ierror

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, ierror)
  call check(provided >= MPI_THREAD_FUNNELED, 'thread level')
  call MPI_Comm_rank(comm=MPI_COMM_WORLD, rank=rank, ierror=ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call MPI_Comm_get_parent(parent, ierror)
  if (parent /= MPI_COMM_NULL) then
    call tell_parent_the_arguments()
  else
    call strings_are_trimmed_and_padded()
    call lengths_of_strings_leave_out_the_null()
    call indices_count_from_one()
    call arrays_of_handles_come_back()
    call logicals_and_weights_reach_topologies()
    call each_peer_has_a_datatype()
    call addresses_come_as_integers_or_pointers()
    call detaching_leaves_the_buffer_alone()
    call sizes_are_known()
    call spawned_commands_get_their_arguments()
  end if
  call MPI_Finalize(ierror)

contains

  subroutine strings_are_trimmed_and_padded()
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=4) :: short(2)
    integer :: length
    name = repeat('x', len(name))
    call MPI_Comm_set_name(MPI_COMM_SELF, ' my name  ', ierror)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
    call check(name == ' my name' .and. length == 8, 'a name keeps its leading blanks')
    short = 'keep'
    call MPI_Comm_get_name(MPI_COMM_SELF, short(1), length, ierror)
    call check(short(1) == ' my ' .and. short(2) == 'keep', 'a short string is not overrun')
    call MPI_Comm_set_name(MPI_COMM_SELF, repeat('n', len(name)), ierror)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
    call check(name == repeat('n', len(name)), 'a name may have MPI_MAX_OBJECT_NAME characters')
  end subroutine

  subroutine lengths_of_strings_leave_out_the_null()
    character(len=12) :: text
    integer :: info, session, length
    logical :: found
    call MPI_Info_create(info, ierror)
    call MPI_Info_set(info, '  colour ', ' dark red  ', ierror)
    call MPI_Info_get_nthkey(info, 0, text, ierror)
    call check(text == 'colour', 'a key loses its blanks')
    call MPI_Info_get(info, 'colour', 6, text, found, ierror)
    call check(found .and. text == 'dark r', 'MPI_Info_get cuts at valuelen')
    length = 0
    call MPI_Info_get_string(info, 'colour', length, text, found, ierror)
    call check(length == 8 .and. text == 'dark r', 'a buflen of 0 asks only for the length')
    call MPI_Info_get_string(info, 'colour', length, text, found, ierror)
    call check(length == 8 .and. text == 'dark red', 'a value fits its own length')
    call MPI_Info_get_string(info, 'shape', length, text, found, ierror)
    call check(.not. found .and. length == 8 .and. text == 'dark red', 'a missing key')
    call MPI_Info_free(info, ierror)

    call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session, ierror)
    length = len(text)
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, length, text, ierror)
    call check(text(:6) == 'mpi://' .and. length == len_trim(text), 'a process set')
    call MPI_Session_finalize(session, ierror)
  end subroutine

  subroutine indices_count_from_one()
    integer :: requests(3), indices(3), statuses(MPI_STATUS_SIZE, 3), index, done, tag
    logical :: flag
    requests = MPI_REQUEST_NULL
    call MPI_Testany(3, requests, index, flag, MPI_STATUS_IGNORE, ierror)
    call check(flag .and. index == MPI_UNDEFINED, 'no active request has no index')
    call MPI_Waitsome(3, requests, done, indices, MPI_STATUSES_IGNORE, ierror)
    call check(done == MPI_UNDEFINED, 'nor a count')
    call MPI_Ibarrier(MPI_COMM_SELF, requests(3), ierror)
    call MPI_Waitany(3, requests, index, MPI_STATUS_IGNORE, ierror)
    call check(index == 3 .and. requests(3) == MPI_REQUEST_NULL, 'MPI_Waitany')
    do tag = 1, 3
      call MPI_Irecv(MPI_BOTTOM, 0, MPI_BYTE, 0, tag, MPI_COMM_SELF, requests(tag), ierror)
    end do
    call MPI_Ssend(MPI_BOTTOM, 0, MPI_BYTE, 0, 1, MPI_COMM_SELF, ierror)
    call MPI_Ssend(MPI_BOTTOM, 0, MPI_BYTE, 0, 3, MPI_COMM_SELF, ierror)
    call MPI_Waitsome(3, requests, done, indices, statuses, ierror)
    call check(done == 2 .and. all(indices(:2) == [1, 3]), 'MPI_Waitsome')
    call check(all(statuses(MPI_TAG, :2) == [1, 3]), 'an array of statuses')
    call MPI_Cancel(requests(2), ierror)
    call MPI_Wait(requests(2), statuses, ierror)
    call MPI_Test_cancelled(statuses(:, 1), flag, ierror)
    call check(flag, 'a cancelled receive')
  end subroutine

  subroutine arrays_of_handles_come_back()
    integer :: requests(200), types(2), integers(3), pair, n
    integer(kind=MPI_ADDRESS_KIND) :: offsets(2)
    do n = 1, size(requests)
      call MPI_Ibarrier(MPI_COMM_SELF, requests(n), ierror)
    end do
    call MPI_Waitall(size(requests), requests, MPI_STATUSES_IGNORE, ierror)
    call check(all(requests == MPI_REQUEST_NULL), 'many requests')
    offsets = [0, 8]
    call MPI_Type_create_struct(2, [1, 1], offsets, [MPI_REAL8, MPI_LOGICAL], pair, ierror)
    call MPI_Type_get_contents(pair, 3, 2, 2, integers, offsets, types, ierror)
    call check(all(types == [MPI_REAL8, MPI_LOGICAL]), 'the contents of a datatype')
    call MPI_Type_free(pair, ierror)
  end subroutine

  subroutine logicals_and_weights_reach_topologies()
    integer :: comm, world, group, dims(2), coords(2), sources, destinations, n
    logical :: periods(2), weighted
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [ranks, 1], [.true., .false.], .false., comm, ierror)
    call MPI_Cart_get(comm, 2, dims, periods, coords, ierror)
    call check(all(periods .eqv. [.true., .false.]) .and. coords(1) == rank, 'periods')
    call MPI_Comm_free(comm, ierror)
    call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 1, [0], MPI_UNWEIGHTED, 1, [0], &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., comm, ierror)
    call MPI_Dist_graph_neighbors_count(comm, sources, destinations, weighted, ierror)
    call check(.not. weighted, 'MPI_UNWEIGHTED')
    call MPI_Comm_free(comm, ierror)
    call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 0, [0], MPI_WEIGHTS_EMPTY, 0, [0], &
                                        MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, .false., comm, ierror)
    call MPI_Dist_graph_neighbors_count(comm, sources, destinations, weighted, ierror)
    call check(weighted, 'MPI_WEIGHTS_EMPTY')
    call MPI_Comm_free(comm, ierror)
    call MPI_Comm_group(MPI_COMM_WORLD, world, ierror)
    call MPI_Group_range_incl(world, 1, reshape([1, ranks - 1, 1], [3, 1]), group, ierror)
    call MPI_Group_size(group, n, ierror)
    call check(n == ranks - 1, 'ranges of ranks')
  end subroutine

  subroutine each_peer_has_a_datatype()
    integer :: data(ranks), ones(ranks), offsets(ranks), types(ranks), got(2), ring, request, n
    integer(kind=MPI_ADDRESS_KIND), parameter :: far(2) = [0, 4]
    data = [(10 * rank + n, n = 0, ranks - 1)]
    ones = 1
    offsets = [(4 * n, n = 0, ranks - 1)]
    types = MPI_INTEGER
    call MPI_Ialltoallw(MPI_IN_PLACE, [0], [0], [0], data, ones, offsets, types, MPI_COMM_WORLD, &
                        request, ierror)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
    call check(all(data == [(10 * n + rank, n = 0, ranks - 1)]), 'MPI_Ialltoallw')
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., ring, ierror)
    call MPI_Neighbor_alltoallw([rank, rank], ones, far, types, got, ones, far, types, ring, ierror)
    call check(all(got == modulo([rank - 1, rank + 1], ranks)), 'MPI_Neighbor_alltoallw')
    call MPI_Comm_free(ring, ierror)
  end subroutine

  subroutine addresses_come_as_integers_or_pointers()
    use, intrinsic :: iso_c_binding, only: c_ptr, c_f_pointer
    integer(kind=MPI_ADDRESS_KIND), parameter :: bytes = 40
    integer(kind=MPI_ADDRESS_KIND) :: address, value
    type(c_ptr) :: pointer
    integer, pointer :: memory(:)
    integer :: win
    logical :: found
    call MPI_Alloc_mem(bytes, MPI_INFO_NULL, pointer, ierror)
    call c_f_pointer(pointer, memory, [10])
    memory = 1
    call MPI_Free_mem(memory, ierror)
    call MPI_Win_allocate(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, address, win, ierror)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, ierror)
    call check(found .and. value == address, 'MPI_WIN_BASE')
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, ierror)
    call check(value == bytes, 'MPI_WIN_SIZE')
    call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, found, ierror)
    call check(value == 4, 'MPI_WIN_DISP_UNIT')
    call MPI_Win_free(win, ierror)
  end subroutine

  subroutine detaching_leaves_the_buffer_alone()
    integer :: buffer(200), unused(2), bytes
    unused = 5
    call MPI_Buffer_attach(buffer, 800, ierror)
    call MPI_Buffer_detach(unused, bytes, ierror)
    call check(bytes == 800 .and. all(unused == 5), 'MPI_Buffer_detach')
  end subroutine

  subroutine sizes_are_known()
    complex(kind=8) :: grid(2, 3)
    character(len=4) :: text
    integer :: bytes, info
    logical :: yes, no, is_set
    call MPI_Sizeof(grid, bytes, ierror)
    call check(bytes == 16, 'MPI_Sizeof of an array')
    call MPI_Sizeof(1_2, bytes, ierror)
    call check(bytes == 2, 'MPI_Sizeof of a constant')
    call MPI_Abi_get_fortran_booleans(4, yes, no, is_set, ierror)
    call check(is_set .and. yes .and. .not. no, 'the values of a LOGICAL')
    call MPI_Abi_get_fortran_info(info, ierror)
    call MPI_Info_get(info, 'mpi_integer_size', len(text), text, is_set, ierror)
    call check(text == '4', 'the size of an INTEGER')
  end subroutine

  subroutine spawned_commands_get_their_arguments()
    character(len=4096) :: commands(2)
    character(len=8) :: arguments(2, 3)
    integer :: children, codes(2)
    call get_command_argument(0, commands(1))
    commands(2) = commands(1)
    arguments(1, :) = [character(len=8) :: ' one', 'two 2', '']
    arguments(2, :) = [character(len=8) :: 'three', '', 'unseen']
    if (rank /= 0) arguments = 'no end'
    call MPI_Comm_spawn_multiple(merge(2, huge(0), rank == 0), commands, arguments, [1, 1], &
                                 [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, children, &
                                 codes, ierror)
    call check(all(codes == MPI_SUCCESS), 'the codes of spawned processes')
    call expect_arguments(children, [character(len=16) :: '|one|two 2', '|three'])
    call MPI_Comm_spawn(commands(1), arguments(1, :), 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &
                        children, MPI_ERRCODES_IGNORE, ierror)
    call expect_arguments(children, [character(len=16) :: '|one|two 2'])
    call MPI_Comm_spawn(commands(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &
                        children, MPI_ERRCODES_IGNORE, ierror)
    call expect_arguments(children, [character(len=16) :: ''])
  end subroutine

  subroutine expect_arguments(children, expected)
    integer :: children
    character(len=16) :: expected(:), got(size(expected))
    call MPI_Allgather(MPI_BOTTOM, 0, MPI_BYTE, got, 16, MPI_CHARACTER, children, ierror)
    call check(all(got == expected), 'the arguments of spawned processes')
    call MPI_Comm_disconnect(children, ierror)
  end subroutine

  subroutine tell_parent_the_arguments()
    character(len=16) :: joined, argument
    integer :: n, length
    joined = ''
    do n = 1, command_argument_count()
      call get_command_argument(n, argument, length)
      call check(length == len_trim(argument), 'an argument has no padding')
      joined = trim(joined)//'|'//argument
    end do
    call MPI_Allgather(joined, 16, MPI_CHARACTER, MPI_BOTTOM, 0, MPI_BYTE, parent, ierror)
    call MPI_Comm_disconnect(parent, ierror)
  end subroutine

end program
