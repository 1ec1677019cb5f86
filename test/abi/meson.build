abi_scenarios = executable('scenarios', 'scenarios.c', dependencies: mpi_dep)
abi_profiled = executable('profiled', 'profiled.c', dependencies: mpi_dep)
abi_peer_writes = executable('peer_writes', 'peer_writes.c', dependencies: mpi_dep,
                             override_options: test_options)
abi_uneven_counts = executable('uneven_counts', 'uneven_counts.c', dependencies: mpi_dep)

abi_pytest = find_program('pytest', 'pytest-3', required: false)
abi_environment = environment({
  'MPI_H': mpi_h.full_path(),
  'LIBRARY': libmpi_abi.full_path(),
  'MPIRUN': mpirun.full_path(),
  'SCENARIOS': abi_scenarios.full_path(),
  'PROFILED': abi_profiled.full_path(),
  'PEER_WRITES': abi_peer_writes.full_path(),
  'UNEVEN_COUNTS': abi_uneven_counts.full_path(),
  'PYTHONPATH': meson.project_source_root() / 'abi',
  'PYTHONDONTWRITEBYTECODE': '1',
})
foreach topic : ['header', 'programs', 'table']
  name = 'abi_' + topic
  if abi_pytest.found()
    test(name, abi_pytest, args: ['-q', '-rs', files(topic + '_test.py')], env: abi_environment,
         depends: [libmpi_abi, mpirun, abi_scenarios, abi_profiled, abi_peer_writes,
                   abi_uneven_counts],
         suite: 'tools', timeout: 300)
  else
    test(name, skip, args: 'pytest', suite: 'tools')
  endif
endforeach
