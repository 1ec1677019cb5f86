profile_workload = executable('workload', files('workload.cpp', 'disagreements.cpp'),
                              dependencies: [mpi_dep, memory_dep], override_options: test_options)

# Preloaded into ranks, or attached to them as an NVTX tool.
profile_intruder = shared_library(
  'intruder', files('faulty_machine.c'), has_nvtx ? files('nvtx_tool.c') : [],
  c_args: ['-fno-builtin', '-U_FORTIFY_SOURCE'], dependencies: cuda_headers,
  override_options: ['b_sanitize=none', 'b_lto=false', 'unity=off'])

profile_environment = launcher_variables + {
  'PYTHONPATH': meson.project_source_root() / 'test/launcher',
  'WORKLOAD': profile_workload.full_path(),
  'COLLECTIVES_TEST': mpi_programs['collectives'].full_path(),
  'INTRUDER': profile_intruder.full_path(),
  'HAS_NVTX': has_nvtx ? '1' : '',
  'HAS_UCX': ucx.found() ? '1' : '',
  'WITH_GPU': nvcc.found() ? with_gpu.full_path() : '',
}
foreach topic : ['check', 'path', 'report', 'trace']
  name = 'profile_' + topic
  if launcher_pytest.found()
    test(name, launcher_pytest, args: ['-q', '-rs', files(topic + '_test.py')],
         env: profile_environment, suite: 'tools', timeout: 300,
         depends: [mpirun, profile_workload, profile_intruder, mpi_programs['collectives']])
  else
    test(name, find_program('sh'), args: ['-c', 'echo needs pytest; exit 77'], suite: 'tools')
  endif
endforeach
