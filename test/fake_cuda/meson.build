fake_cuda = []
fake_cufile_dep = declare_dependency()
if not nvcc.found()
  subdir_done()
endif

# nvcc knows where its headers are, even when it is reached through a link or a wrapper.
nvcc_plan = run_command(nvcc, '--dryrun', '-E', '-x', 'cu', '/dev/null', check: true).stderr()
cuda_include_args = []
if nvcc_plan.contains('INCLUDES="-I')
  cuda_include_args = ['-isystem', nvcc_plan.split('INCLUDES="-I')[1].split('"')[0]]
endif
cuda_headers = declare_dependency(compile_args: cuda_include_args)

# libcuda.so.1 for machines without a GPU; control.hpp says how to steer it. Never installed.
fake_cuda = shared_library(
  'cuda',
  files('api_context.cpp', 'api_copy.cpp', 'api_memory.cpp', 'api_stream.cpp',
        'api_virtual_memory.cpp', 'arena.cpp', 'driver.cpp', 'machine.cpp', 'memory.cpp',
        'process.cpp', 'store.cpp', 'streams.cpp'),
  soversion: '1',
  include_directories: test_root,
  dependencies: [base_dep, cuda_headers, kernel_bodies_dep],
  override_options: test_options)

# libcufile.so.0, which with-gpu then finds beside it. The dependency only has it built.
fake_cufile = shared_library('cufile', 'cufile.cpp', soversion: '0', link_with: fake_cuda,
                             include_directories: source_root, dependencies: cuda_headers,
                             override_options: test_options)
fake_cufile_dep = declare_dependency(
  sources: custom_target(input: fake_cufile, output: 'cufile_is_built.h',
                         command: ['touch', '@OUTPUT@']))
