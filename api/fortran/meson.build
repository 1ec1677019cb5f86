fortran_generated = custom_target(
  'fortran_bindings',
  output: ['entries.cpp', 'mpi.f90', 'mpif.h'],
  command: [abi_generator, '@OUTDIR@', '--fortran'],
  depend_files: abi_sources,
  install: true,
  install_dir: [false, false, get_option('includedir')])

# Meson knows nothing of the .mod files that its own targets make, and so could not install them.
# A .mod file has all that it uses, so programs need only these two.
fortran_modules = custom_target(
  'fortran_modules',
  input: fortran_generated[1],
  output: ['mpi.o', 'mpi.mod', 'mpi_f08.mod'],
  command: [fortran.cmd_array(), '-O2', '-fPIC', '-J', '@OUTDIR@',
            '-c', '@INPUT@', '-o', '@OUTPUT0@'],
  install: true,
  install_dir: [false, get_option('includedir'), get_option('includedir')])

# Its many entry points only convert and call, so optimising them more gains nothing. It is never
# unloaded, because libmpi_abi keeps pointers to its callbacks.
libmpi_fortran = shared_library(
  'mpi_fortran',
  files('attributes.cpp', 'callbacks.cpp', 'compiler.cpp', 'counts.cpp', 'removed.cpp',
        'sections.cpp', 'sentinels.cpp', 'shape.cpp', 'section_copy.cpp', 'strings.cpp'),
  fortran_generated[0], fortran_modules[0],
  include_directories: source_root,
  dependencies: mpi_dep,
  cpp_args: '-fno-exceptions',
  override_options: ['optimization=1', 'b_lto=false'],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
              '-Wl,-z,nodelete'],
  link_depends: 'exports.map',
  install_rpath: '$ORIGIN',
  version: '1.0.0',
  soversion: '1',
  install: true)

# For programs in this tree. Meson would not compile its own targets again when a module changes, so
# each is a custom target with this command that depends on `fortran_modules`.
fortran_compile = [fortran.cmd_array(), fortran_user_flags, '-fPIC', '-J', '@OUTDIR@',
                   '-I', meson.current_build_dir(), '-c', '@INPUT@', '-o', '@OUTPUT@']
mpi_fortran_dep = declare_dependency(link_with: [libmpi_fortran, libmpi_abi])
