# mpi4py's own suite. The one-rank run also downloads and compiles it. That keeps one core busy for
# minutes, so it starts first, beside the other long tests that need only one.
test_mpi4py = find_program(meson.project_source_root() / 'scripts' / 'test-mpi4py')
mpi4py_arguments = ['--build-dir', meson.project_build_root()]

test('mpi4py-1', test_mpi4py, args: [mpi4py_arguments, '-n', '1'],
     depends: [libmpi_abi, mpirun], suite: ['mpi4py', 'slow'], timeout: 1200, priority: 2)

# More ranks would only repeat the other kinds of array, which make the same MPI calls, and two slow
# modules that use no communicator.
without_repeats = ['--numpy-only', '--', '-e', 'test_datatype', '-e', 'test_util_dtlib']

foreach ranks : ['2', '3']
  test('mpi4py-' + ranks, test_mpi4py, args: [mpi4py_arguments, '-n', ranks, without_repeats],
       depends: [libmpi_abi, mpirun], suite: ['mpi4py', 'slow'], timeout: 1200, is_parallel: false)
endforeach
