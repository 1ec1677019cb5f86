# memory_dep       test::Memory, patterns and devices; with nvcc, also support/cuda.hpp
# device_test_dep  that and the unit tests' main()
# mpi_test_dep     that and the multi-rank main()
# with_gpu         runs a test on the real or the fake driver: test(name, with_gpu, args: [program])

memory_needs = [base_dep, cpp.find_library('dl', required: false)]
memory_sources = files('memory.cpp', 'pattern.cpp')
if nvcc.found()
  memory_needs += cuda_headers
  memory_sources += files('cuda.cpp', 'driver_allocation.cpp')
  with_gpu = find_program(
    configure_file(input: 'with-gpu', output: 'with-gpu', command: ['cp', '@INPUT@', '@OUTPUT@']))
else
  memory_sources += files('no_cuda.cpp')
  with_gpu = find_program('env')
endif

# Optimised in every build, because it makes and compares megabytes. Whoever builds a test that uses
# it gets the fake driver too.
memory_dep = declare_dependency(
  link_with: static_library('test_memory', memory_sources,
                            include_directories: test_root,
                            dependencies: memory_needs,
                            link_depends: fake_cuda,
                            override_options: ['optimization=2', 'b_lto=false']),
  include_directories: test_root,
  dependencies: memory_needs)

device_test_dep = declare_dependency(dependencies: [memory_dep, unit_test_dep])

mpi_test_needs = [mpi_dep, memory_dep, catch_dep]
mpi_test_dep = declare_dependency(
  link_with: static_library('mpi_main', files('mpi.cpp', 'mpi_main.cpp'),
                            dependencies: mpi_test_needs,
                            override_options: test_options + ['unity=off']),
  dependencies: [mpi_test_needs, precompiled_dep])

# The image of slow_kernel.cu, as weft::test::kernel_image.
slow_kernel = []
if nvcc.found()
  slow_kernel = custom_target(
    output: 'slow_kernel_image.cpp',
    command: [embed_kernels, 'test', '@OUTPUT@',
              custom_target(input: 'slow_kernel.cu', output: 'slow_kernel.fatbin',
                            depfile: 'slow_kernel.d', command: nvcc_fatbin)])
endif
