project('weft', 'c', 'cpp',
        version: '0.1.0',
        meson_version: '>=1.0.0',
        default_options: ['cpp_std=c++20', 'warning_level=2', 'buildtype=release', 'libdir=lib',
                          'unity=on', 'unity_size=100'])

cpp = meson.get_compiler('cpp')
python = find_program('python3')
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
has_fortran = add_languages('fortran', required: get_option('fortran'), native: false)
if has_fortran
  # The bindings rest on gfortran's directives and on its array descriptors.
  fortran = meson.get_compiler('fortran')
  has_fortran = get_option('fortran').require(
    fortran.get_id() == 'gcc' and fortran.version().version_compare('>=12'),
    error_message: 'the Fortran bindings need gfortran 12 or later').allowed()
endif

# What a user's Fortran compile needs: mpif.h declares no interfaces, and programs that include it
# pass buffers of different types to one routine.
fortran_user_flags = has_fortran ? ['-fallow-argument-mismatch'] : []

# Each target compiles as one unit, which takes a fifth of the time. g++ then takes source files for
# headers, and would warn of every lambda in a coroutine's frame.
add_project_arguments(cpp.get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')
add_project_arguments('-fvisibility=hidden', '-fvisibility-inlines-hidden',
                      '-Wno-missing-field-initializers', language: 'cpp')

# g++ 12 names a coroutine's temporaries differently in each unit, and then warns of it with LTO.
if cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
  add_project_link_arguments('-Wno-odr', language: 'cpp')
endif

source_root = include_directories('.')

# From the bottom up. scripts/check-layers has the rules.
subdir('abi')
subdir('base')
subdir('diag')
subdir('gpu')
subdir('topo')
subdir('boot')
subdir('datatype')
subdir('btl')
subdir('btl_self')
subdir('btl_shm')
subdir('btl_cuda_ipc')
subdir('btl_ucx')
subdir('pml')
subdir('coll')
subdir('runtime')
subdir('mpi')
subdir('api')
subdir('launcher')
subdir('tools')

subdir('examples')
if get_option('tests')
  subdir('test')
endif

summary('GPU support', nvcc.found() ? 'CUDA' : 'none (host-only build: nvcc was not found)')
summary('Fortran bindings', has_fortran ? 'mpif.h, mpi and mpi_f08'
                                        : 'none (disabled, or gfortran 12 or later was not found)')
