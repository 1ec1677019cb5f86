fake_cuda = []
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
