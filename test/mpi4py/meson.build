# mpi4py's own suite. The one-rank run also downloads and compiles it. That keeps one core busy for
# minutes, so it starts first, beside the other long tests that need only one.
test_mpi4py = find_program(meson.project_source_root() / 'scripts' / 'test-mpi4py')

foreach ranks : ['1', '2', '3']
  test('mpi4py-' + ranks, test_mpi4py,
       args: ['--build-dir', meson.project_build_root(), '-n', ranks],
       depends: [libmpi_abi, mpirun], suite: ['mpi4py', 'slow'], timeout: 1200,
       is_parallel: ranks == '1', priority: ranks == '1' ? 2 : 0)
endforeach

if ucx.found()
  test('mpi4py-2-ucx', test_mpi4py, args: ['--build-dir', meson.project_build_root(), '-n', '2'],
       env: mpi_variants['ucx']['env'], depends: [libmpi_abi, mpirun], suite: ['mpi4py', 'slow'],
       timeout: 1200, is_parallel: false)
endif
