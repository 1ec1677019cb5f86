fortran_test_options = ['unity=off', 'warning_level=0', 'werror=false', 'b_lto=false']
fortran_in_c = static_library('in_c', 'in_c.cpp', dependencies: [mpi_dep, memory_dep],
                              override_options: test_options)

foreach source : ['mpif_test.f', 'module_test.f90', 'f08_test.f90', 'sections_test.f90',
                  'optimised_test.f90']
  name = source.split('_test')[0]
  program = executable(
    name + '_test', source, 'check.f90',
    # Its mismatched arguments are the point, and gfortran can only warn of them or be silent.
    fortran_args: name == 'mpif' ? '-w' : [],
    dependencies: mpi_fortran_dep,
    link_with: name in ['f08', 'sections'] ? fortran_in_c : [],
    override_options: fortran_test_options + ['optimization=' + (name == 'optimised' ? '2' : '0')])
  on_gpu = name == 'sections'
  test('fortran_' + name, on_gpu ? with_gpu : find_program('env'), args: [mpirun, '-n', '3', program],
       suite: on_gpu ? ['fortran', 'device'] : 'fortran', is_parallel: false, timeout: 120)
endforeach

if abi_pytest.found()
  test('fortran_library', abi_pytest, args: ['-q', files('library_test.py')],
       env: {'FORTRAN_LIBRARY': libmpi_fortran.full_path(), 'LIBRARY': libmpi_abi.full_path(),
             'MPI_H': mpi_h.full_path(), 'FC': ' '.join(fortran.cmd_array()),
             'PYTHONDONTWRITEBYTECODE': '1'},
       depends: libmpi_fortran, suite: 'fortran', timeout: 120)
else
  test('fortran_library', find_program('sh'), args: ['-c', 'echo needs pytest; exit 77'],
       suite: 'fortran')
endif
