test('hang',
     executable('hang_test', files('hang_classifier_test.cpp', 'deadlock_detector_test.cpp', 'watchdog_test.cpp'),
                dependencies: [hang_dep, unit_test_dep], override_options: test_options),
     suite: 'unit')

hang_steps = executable('hang_steps', 'hang_steps.cpp', dependencies: [mpi_dep, memory_dep],
                        override_options: test_options)
hang_environment = launcher_variables + {
  'PYTHONPATH': meson.project_source_root() / 'test/launcher',
  'HANG_STEPS': hang_steps.full_path(),
  'WITH_GPU': nvcc.found() ? with_gpu.full_path() : '',
  'HAS_UCX': ucx.found() ? '1' : '',
}
foreach topic : ['deadlock', 'stall', 'failure']
  name = 'hang_' + topic
  if launcher_pytest.found()
    test(name, launcher_pytest, args: ['-q', '-rs', files(topic + '_test.py')],
         env: hang_environment, depends: [mpirun, job_member, hang_steps], suite: ['tools', 'slow'],
         timeout: 300)
  else
    test(name, skip, args: 'pytest', suite: 'tools')
  endif
endforeach
