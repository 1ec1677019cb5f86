test('launcher',
     executable('launcher_test', files('parsing_test.cpp', 'placement_test.cpp'),
                dependencies: [launcher_dep, unit_test_dep], override_options: test_options),
     suite: 'unit')

launcher_pytest = find_program('pytest', 'pytest-3', required: false)
launcher_environment = environment({
  'MPIRUN': mpirun.full_path(),
  'JOB_MEMBER': job_member.full_path(),
  'PYTHONDONTWRITEBYTECODE': '1',
})
foreach topic : ['job', 'usage', 'output', 'ending', 'handover']
  name = 'mpirun_' + topic
  if launcher_pytest.found()
    test(name, launcher_pytest, args: ['-q', '-rs', files(topic + '_test.py')],
         env: launcher_environment, depends: [mpirun, job_member], suite: 'tools', timeout: 300)
  else
    test(name, find_program('sh'), args: ['-c', 'echo needs pytest; exit 77'], suite: 'tools')
  endif
endforeach
