# mpi4py's own suite. The first of these runs also downloads and compiles it.
test_mpi4py = find_program(meson.project_source_root() / 'scripts' / 'test-mpi4py')

foreach ranks : ['1', '2', '3']
  test('mpi4py-' + ranks, test_mpi4py,
       args: ['--build-dir', meson.project_build_root(), '-n', ranks],
       depends: [libmpi_abi, mpirun], suite: ['mpi4py', 'slow'], is_parallel: false, timeout: 1200)
endforeach
