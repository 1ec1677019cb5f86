# nvcc knows where its headers are, even when it is reached through a link or a wrapper.
cuda_include_args = []
if nvcc.found()
  nvcc_plan = run_command(nvcc, '--dryrun', '-E', '-x', 'cu', '/dev/null', check: true).stderr()
  if nvcc_plan.contains('INCLUDES="-I')
    cuda_include_args = ['-isystem', nvcc_plan.split('INCLUDES="-I')[1].split('"')[0]]
  endif
endif
cuda_headers = declare_dependency(compile_args: cuda_include_args)

# NVTX 3 is headers alone, and loads a tool at run time if one is attached.
has_nvtx = nvcc.found() and cpp.has_header('nvtx3/nvToolsExt.h', args: cuda_include_args)

call_names = custom_target('call_names', output: 'call_names.cpp',
                           command: [abi_generator, '@OUTDIR@', '--call-names'],
                           depend_files: abi_sources)

profile_needs = [base_dep, cpp.find_library('dl', required: false)]
profile_dep = declare_dependency(
  link_with: static_library(
    'profile',
    files('counters.cpp', 'measurement.cpp', 'report.cpp', 'timeline.cpp', 'trace_file.cpp',
          'trace_text.cpp'),
    files(has_nvtx ? 'nvtx.cpp' : 'no_nvtx.cpp'),
    call_names,
    dependencies: [profile_needs, cuda_headers]),
  dependencies: profile_needs)
