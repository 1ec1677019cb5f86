# Jobs on several hosts, which are network namespaces. They need root, and skip without it.
traffic = executable('traffic', 'traffic.cpp', dependencies: mpi_dep,
                     override_options: test_options)

cluster_programs = []
foreach name : ['point_to_point', 'collectives', 'communicator', 'communicator_inter', 'datatype',
                'file', 'session', 'device_messages', 'device_usage', 'window']
  cluster_programs += mpi_programs.get(name, [])
endforeach

cluster_environment = launcher_variables + {
  'PYTHONPATH': meson.project_source_root() / 'test/launcher',
  'INFO_PROGRAM': weft_info.full_path(),
  'TRAFFIC': traffic.full_path(),
  'MPI_TESTS': meson.project_build_root() / 'test/mpi',
  'WITH_GPU': nvcc.found() ? with_gpu.full_path() : '',
}
foreach topic : ['traffic', 'faults', 'launchers']
  name = 'cluster_' + topic
  if launcher_pytest.found() and ucx.found()
    test(name, launcher_pytest, args: ['-q', '-rs', files(topic + '_test.py')],
         env: cluster_environment, suite: ['cluster', 'slow'], is_parallel: false, timeout: 600,
         depends: [mpirun, job_member, traffic, weft_info,
                   topic == 'traffic' ? cluster_programs : []])
  else
    test(name, skip, args: 'pytest and UCX', suite: ['cluster', 'slow'])
  endif
endforeach
