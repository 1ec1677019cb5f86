# Spawned and connected jobs as their launchers see them. test/mpi/processes_test.cpp has the API.
relative = executable('relative', 'relative.cpp', dependencies: mpi_dep,
                      override_options: test_options)

processes_environment = launcher_variables + {
  'PYTHONPATH': meson.project_source_root() / 'test/launcher',
  'RELATIVE': relative.full_path(),
}
foreach topic, suites : {'one_host': ['tools'], 'across_hosts': ['cluster', 'slow']}
  name = 'processes_' + topic
  if launcher_pytest.found() and (topic == 'one_host' or ucx.found())
    test(name, launcher_pytest, args: ['-q', '-rs', files(topic + '_test.py')],
         env: processes_environment, depends: [mpirun, relative], suite: suites, timeout: 300)
  else
    test(name, find_program('sh'), args: ['-c', 'echo needs pytest and UCX; exit 77'], suite: suites)
  endif
endforeach
