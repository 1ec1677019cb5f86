fortran_in_c = static_library('in_c', 'in_c.cpp', dependencies: [mpi_dep, memory_dep],
                              override_options: test_options)

# Each source with its flags. gfortran can only warn of the arguments that the first mismatches.
fortran_tests = {
  'mpif_test.f': ['-w'],
  'module_test.f90': [],
  'f08_test.f90': [],
  'sections_test.f90': [],
  'optimised_test.f90': ['-O2'],
}
foreach source, flags : fortran_tests
  name = source.split('_test')[0]
  compiled = custom_target(input: source, output: name + '_test.o', depends: fortran_modules,
                           command: [fortran_compile, flags])
  program = executable(name + '_test', compiled, 'check.f90',
                       dependencies: mpi_fortran_dep,
                       link_with: name in ['f08', 'sections'] ? fortran_in_c : [],
                       override_options: test_options + ['unity=off'])
  on_gpu = name == 'sections'
  test('fortran_' + name, on_gpu ? with_gpu : find_program('env'),
       args: [mpirun, '-n', '3', program], suite: on_gpu ? ['fortran', 'device'] : 'fortran',
       is_parallel: false, timeout: 120)
endforeach

if abi_pytest.found()
  test('fortran_library', abi_pytest, args: ['-q', files('library_test.py')],
       env: {'FORTRAN_LIBRARY': libmpi_fortran.full_path(), 'LIBRARY': libmpi_abi.full_path(),
             'MPI_H': mpi_h.full_path(), 'FC': ' '.join(fortran.cmd_array()),
             'PYTHONDONTWRITEBYTECODE': '1'},
       depends: libmpi_fortran, suite: 'fortran', timeout: 120)
else
  test('fortran_library', skip, args: 'pytest', suite: 'fortran')
endif
