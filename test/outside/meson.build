# A user's project, and no part of Weft's build.
project('outside', 'c', 'cpp')

# Without the method, older versions of Meson prefer the system's Open MPI to any wrapper.
executable('in_c', 'in_c.c', dependencies: dependency('mpi', language: 'c', method: 'config-tool'))
executable('in_cpp', 'in_cpp.cpp',
           dependencies: dependency('mpi', language: 'cpp', method: 'config-tool'))

if get_option('with_fortran')
  add_languages('fortran', native: false)
  mpi = dependency('mpi', language: 'fortran', method: 'config-tool')
  foreach source : ['with_mpif_h.f', 'with_mpi.f90', 'with_mpi_f08.f90']
    executable(source.split('.')[0], source, dependencies: mpi)
  endforeach
endif
